"""A model that is fed readings: what it expected of each, how strange each was, and whether it still fits.

- rows: the readings by position, with all that was worked out about each
- one_step_filter: forecasts each from those before, and puts a stand-in for each gap and each outlier
- anomalies: scores each by how far it lies from all that the series has shown, and groups high scores into events
- drift: tells when the errors have outgrown the backtest's
- level_band: tells when a steady series has drifted from its level
- state: all that a model remembers of its feed
"""
