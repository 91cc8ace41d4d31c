"""Ways to make a forecaster from a series, one family a file."""
