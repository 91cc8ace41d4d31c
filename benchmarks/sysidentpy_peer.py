"""SysIdentPy's simulation of a plant, for `variables.py`. It needs an older NumPy, so it has a process of its own."""

import json
import sys
import warnings
from itertools import product

import numpy as np
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

SHAPES = [*product((2, 5), (2, 5), (1, 2, 3)), (2, 18, 1), (2, 18, 2)]  # lags of the output and the input; degree


def simulated(shape, output, push, history, plan):
    """A polynomial NARX by FROLS. It has no lag 0, so it sees the input one step early."""
    basis = Polynomial(degree=shape[2])
    model = FROLS(ylag=shape[0], xlag=shape[1], n_info_values=15, estimator=LeastSquares(), basis_function=basis)
    model.fit(X=np.roll(push, -1)[:, None], y=output[:, None])
    first = len(history) - model.max_lag
    return model.predict(X=np.roll(plan, -1)[first:, None], y=history[first:, None])[model.max_lag :, 0]


def tuned(output, push, history, plan):
    """With the shape that simulates the last third of the training record best."""
    cut, start = len(output) * 2 // 3, len(history)

    def error(shape):
        found = simulated(shape, output[:cut], push[:cut], output[cut : cut + start], push[cut:])
        return np.nan_to_num(np.abs(found - output[cut + start :]).mean(), nan=np.inf)

    return simulated(min(SHAPES, key=error), output, push, history, plan)


warnings.simplefilter("ignore")  # an unstable shape overflows
print(json.dumps(tuned(*map(np.array, json.load(sys.stdin))).tolist()))
