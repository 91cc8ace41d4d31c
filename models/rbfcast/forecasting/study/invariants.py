"""`dynamics`: the Lyapunov spectrum, the attractor's dimension, and whether the series is nonlinear at all."""

from rbfcast.core.blas import one_thread
from rbfcast.core.reports.dynamics import DynamicsReport, shows_chaos
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.study.cleaned import cleaned
from rbfcast.learners.recursive.autonomous import ATTRACTOR_ROWS, AutonomousDynamics
from rbfcast.preprocessing.transforms import Rescale
from rbfcast.selection.accuracy import explains
from rbfcast.uncertainty.lyapunov import free_runs
from rbfcast.uncertainty.nonlinearity import surrogate_test
from rbfcast.uncertainty.spectrum import NO_SPECTRUM, Spectrum, chaotic_spectrum, regular_spectrum


def dynamics_report(fitted: FittedModel) -> DynamicsReport:
    """Analyze the end of the training series, without what the fit set aside."""
    history = fitted.history
    series = cleaned(fitted, history.tail(min(history.end - fitted.first_learnt, ATTRACTOR_ROWS))).series
    with one_thread():
        spectrum = _spectrum(fitted, series)
        return DynamicsReport(
            lyapunov_spectrum=spectrum.exponents,
            kaplan_yorke_dimension=spectrum.dimension,
            nonlinearity=surrogate_test(series, fitted.options.get("seed") or 0),
        )


def is_explained(fitted: FittedModel, series: Series) -> bool:
    """Return whether the backtest shows the first target of this series to follow the model's law."""
    rescale = Rescale.to_unit_range(series.values[:, :1])
    return explains(fitted.report["backtest"], float(rescale.forward(series.values[:, :1]).std() * rescale.scale[0]))


def _spectrum(fitted: FittedModel, series: Series) -> Spectrum:
    system = AutonomousDynamics.within(fitted.forecaster)
    if system is None or not is_explained(fitted, series):
        return NO_SPECTRUM
    seen = system.view(series)
    runs = free_runs(system.dynamics, seen, fitted.intervals.perturbation)
    largest = fitted.report.get("lyapunov")
    if largest and shows_chaos(largest, fitted.input["points"]):
        return chaotic_spectrum(runs, seen.schema, largest)
    return regular_spectrum(runs, seen)
