"""statsforecast's forecasts, as JSON in and out. It needs an older pandas, so it runs in its own environment."""

import json
import sys

import numpy as np
from statsforecast.models import AutoARIMA, AutoETS, AutoTheta

answers = []
for values, period, horizon in json.load(sys.stdin):
    best_known = AutoETS(season_length=period) if period > 1 else AutoARIMA()
    outputs = [model.forecast(np.array(values), horizon, level=[80]) for model in (best_known, AutoTheta(period))]
    answers.append([[np.asarray(output[key]).tolist() for key in ("mean", "lo-80", "hi-80")] for output in outputs])
json.dump(answers, sys.stdout)
