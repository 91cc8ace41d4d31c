"""Compiling the numba kernels before a request needs them."""

from importlib import import_module

import numpy as np

from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.libraries import import_for_fitting
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.pages import StoredDetectors
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.deterministic.classic_rbf import ClassicRbf
from rbfcast.learners.deterministic.kernel_network import DenoisingNetwork, KernelNetwork
from rbfcast.learners.deterministic.polynomial_ode import PolynomialOde
from rbfcast.learners.direct.training import DirectLearner
from rbfcast.learners.exogenous.output_error_narx import OutputErrorNarx
from rbfcast.learners.stochastic.averaged_smoothing import AveragedSmoothing
from rbfcast.monitoring.anomalies.detector import Detector, Stretch
from rbfcast.monitoring.anomalies.packed import pack, patch_between
from rbfcast.monitoring.anomalies.views import LOOKBACK, view_vectors
from rbfcast.monitoring.routine import COLUMNS, RoutineLimits, score_routine
from rbfcast.rbf.kernels import nearest
from rbfcast.selection.prepared_data import PreparedData
from rbfcast.uncertainty.joint import compile_draws

_SMALL = FitOptions(dimension=2, centers=3, refine=False, width_scale=1)


def compile_common() -> None:
    """Compile the kernels that most fits need, or load them from numba's cache, so that no request waits for it.

    It imports the libraries that a fit and its saving need too, so that processes forked afterwards have them.
    """
    import_for_fitting()
    import_module("joblib")
    classic = [ClassicRbf(_SMALL).varied(method=method) for method in ("ioc_gb", "kohonen_ols")]
    _exercise([*classic, DenoisingNetwork(Embedding(2), 5, 40, ridge=1e-3), AveragedSmoothing("ets", 1)])
    nearest(np.zeros((1, 1)), np.zeros((1, 1)), np.ones(1))  # for the intervals of a chaotic series


def compile_rare() -> None:
    """Compile the other kernels. Otherwise the first fit that needs one compiles it, in up to ten seconds."""
    _exercise([ClassicRbf(_SMALL).varied(method="ran"), DirectLearner(2), OutputErrorNarx(1, 1, 1, steps=1)])
    precise = KernelNetwork(Embedding(2), 40, 40, ridge=1e-20)
    oscillator = ((0.0, 0.0), (0.0, -1.0), (1.0, 0.0))
    _exercise([precise, PolynomialOde(oscillator, 1, 1, 1, 1.0, (0.5,), (0.35,), precise, is_law=False)])
    compile_draws()
    lines = np.zeros((2, LOOKBACK + 2))
    stretch = Stretch(0, view_vectors(lines, lines, 2), np.ones(2, bool), np.ones(2, bool))
    words = pack(Detector.of(stretch)[0].after(stretch)[0])
    StoredDetectors(1, None, patch_between(words, words).tobytes())
    score_routine(np.zeros((2, COLUMNS)), 1, 1, False, np.ones(len(RoutineLimits._fields)), words)


def _exercise(learners: list[Learner]) -> None:
    series = Series(np.sin(np.arange(40.0))[:, None] / 2 + 0.5, np.ones((40, 1), bool))
    PreparedData.of(series, _SMALL)
    ensemble = Ensemble(tuple(learner.learn(series) for learner in learners))
    ensemble.roll(ForecastBatch.at(series, np.array([40]), ensemble.memory, 2))


if __name__ == "__main__":
    compile_common()
    compile_rare()
