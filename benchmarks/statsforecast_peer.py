"""statsforecast's forecasts, as JSON in and out. It needs an older pandas, so it runs in its own environment.

With the argument `ets` they are AutoETS's alone. Otherwise they are its best known model's, and AutoTheta's.
"""

import json
import sys
import time

import numpy as np
from statsforecast.models import AutoARIMA, AutoETS, AutoTheta


def forecasts(values, period, horizon):
    models = [AutoETS(season_length=period)]
    if sys.argv[1:] != ["ets"]:
        models = [*(models if period > 1 else [AutoARIMA()]), AutoTheta(period)]
    outputs = [model.forecast(np.array(values), horizon, level=[80]) for model in models]
    return [[np.asarray(output[key]).tolist() for key in ("mean", "lo-80", "hi-80")] for output in outputs]


cases = json.load(sys.stdin)
forecasts(*cases[0])  # so that nothing that it does only once is timed
began = time.process_time()
json.dump({"forecasts": [forecasts(*case) for case in cases], "seconds": time.process_time() - began}, sys.stdout)
