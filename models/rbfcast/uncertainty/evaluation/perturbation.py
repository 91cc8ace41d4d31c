"""Building the perturbation ensemble of a fitted system, before the size of its perturbations is tuned."""

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.quantile_table import grid_quantiles, score_of
from rbfcast.core.series import Series
from rbfcast.learners.pipeline import Pipeline
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.learners.recursive.dynamics import DenoisedTransitionModel
from rbfcast.uncertainty.perturbation.attractor_guard import AttractorGuard
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.perturbation.surrogates import surrogates_of

_PASTS = 12  # that are filtered to find the noise
_ROUNDING = 1e-16  # of the deviation: the least noise


def perturbation_ensemble_for(
    pipeline: Pipeline, series: Series, deviations: Floats, first_errors: Floats
) -> PerturbationEnsemble | None:
    """Return the pipeline's perturbation ensemble; None for a series too short for an `AttractorGuard`.

    The noise is what the best network's filter takes out or, if it has none, `first_errors` (windows, targets).
    """
    system = AutonomousDynamics.within(pipeline.forecaster)
    assert system is not None
    seen = system.view(series)
    transition = system.dynamics.transitions[0]
    if (guard := AttractorGuard.of(seen.values, system.dynamics.least_history)) is None:
        return None
    errors = first_errors
    if isinstance(transition, DenoisedTransitionModel):
        length = min(system.dynamics.memory, len(seen))
        rows = np.linspace(0, len(seen) - length, _PASTS).astype(int)[:, None] + np.arange(length)
        filtered = system.leave(np.array([transition.view(seen.values[past]) for past in rows]), series.values.shape[1])
        removed = np.where(series.observed[rows], series.values[rows] - filtered, np.nan)
        errors = removed[:, system.dynamics.least_history :, : series.schema.targets].reshape(-1, series.schema.targets)
    sizes = [np.abs(column[~np.isnan(column)]) + _ROUNDING * deviations[at] for at, column in enumerate(errors.T)]
    noise = np.array([grid_quantiles(np.append(size, -size), len(size)) for size in sizes])
    perturbation_sd = float(np.median(sizes[0]) / score_of(50) / deviations[0])
    return PerturbationEnsemble(surrogates_of(system.dynamics, seen), guard, noise, perturbation_sd, 0)
