"""Building the perturbation ensemble of a fitted system, before the size of its perturbations is tuned."""

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.quantile_table import grid_quantiles, score_of
from rbfcast.core.series import Series
from rbfcast.learners.pipeline import Pipeline
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.uncertainty.perturbation.attractor_guard import AttractorGuard
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.perturbation.surrogates import surrogates_of

_SMOOTHED_ROWS = 1000  # the latest, which are smoothed to find the noise
_COPY_ROUNDING = 1e-9  # a smaller perturbation would drown in the rounding of a small copy, and could not be tuned
_ROUNDING = 1e-16  # of the deviation: the least noise


def perturbation_ensemble_for(
    pipeline: Pipeline, series: Series, deviations: Floats, first_errors: Floats
) -> PerturbationEnsemble | None:
    """Return the pipeline's perturbation ensemble; None for a series too short for an `AttractorGuard`.

    The noise is what smoothing takes out or, if the best network has no filter, `first_errors` (windows, targets).
    """
    system = AutonomousDynamics.within(pipeline.forecaster)
    assert system is not None
    seen = system.attractor(series)
    transition = system.dynamics.transitions[0]
    if (guard := AttractorGuard.of(seen.values, system.dynamics.least_history)) is None:
        return None
    if transition.predictor.is_law:
        guard = guard.for_a_law()
    errors = first_errors
    if transition.is_filtered:
        recent = series.tail(_SMOOTHED_ROWS)
        removed = np.where(recent.observed, recent.values - system.smoothed(recent), np.nan)
        errors = removed[system.dynamics.least_history :, : series.schema.targets]
    sizes = [np.abs(column[~np.isnan(column)]) + _ROUNDING * deviations[at] for at, column in enumerate(errors.T)]
    noise = np.array([grid_quantiles(np.append(size, -size), len(size)) for size in sizes])
    perturbation_sd = float(np.median(sizes[0]) / score_of(50) / deviations[0])
    surrogates = surrogates_of(system.dynamics, seen)
    if any(surrogate.steering for surrogate in surrogates):
        perturbation_sd = max(perturbation_sd, _COPY_ROUNDING)
    return PerturbationEnsemble(surrogates, guard, noise, perturbation_sd, 0)
