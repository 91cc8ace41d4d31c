"""How well a learner forecasts values that it has not seen."""
