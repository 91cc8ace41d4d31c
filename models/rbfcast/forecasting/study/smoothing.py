"""`smoothed`: a model's estimate of each value of its series without the noise, gaps included."""

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.blas import one_thread
from rbfcast.core.errors import InputError
from rbfcast.core.options.limits import MAX_SMOOTHED
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.study.cleaned import cleaned
from rbfcast.forecasting.study.innovations import smoothed_by_innovations
from rbfcast.forecasting.study.invariants import is_explained
from rbfcast.learners.composite.column_subset import PerTargetForecaster
from rbfcast.learners.recursive.autonomous import AutonomousDynamics

_MARGIN = 300  # rows on either side of a stretch that are smoothed with it, beside those that the model reads


def smoothed(fitted: FittedModel, series: Series, start: int, end: int | None) -> Floats:
    """Return the targets at the positions from `start` up to `end` that the series has; shape (rows, targets).

    The series has the model's positions. An idle start, of which the model knows nothing, stays as it was read.
    """
    first = min(max(start - series.start, 0), len(series))
    last = len(series) if end is None else min(max(end - series.start, first), len(series))
    targets = series.schema.targets
    if last - first > (most := MAX_SMOOTHED // series.values.shape[1]):
        raise InputError(
            f"that is {last - first:,} rows to smooth; the limit is {most:,} at a time, so give start and end",
            "request_too_costly",
        )
    result = series.values[first:last, :targets].copy()
    begin = max(first - _MARGIN - fitted.forecaster.memory, fitted.first_learnt - series.start, 0)
    if (learnt := max(first, begin)) < last:
        stretch, shifts = cleaned(fitted, series.between(begin, min(last + _MARGIN, len(series))))
        with one_thread():
            estimates = _without_noise(fitted, stretch) - shifts[:, :targets]
        result[learnt - first :] = fitted.limits.clip(estimates[learnt - begin : last - begin])
    return result


def _without_noise(fitted: FittedModel, series: Series) -> Floats:
    """Return the targets of a cleaned series: by the filter of deterministic dynamics where the model has those."""
    forecaster = fitted.forecaster
    targets = range(series.schema.targets)
    groups = [(forecaster, list(targets))]
    if isinstance(forecaster, PerTargetForecaster):
        groups = [(member, [target]) for member, target in zip(forecaster.members, targets, strict=True)]
    # A paper's method may be asked of any series, whereas `auto` has tested it for determinism.
    is_lawful = fitted.options.get("method", "auto") == "auto" or is_explained(fitted, fitted.history)
    result = np.empty((len(series), len(targets)))
    for member, columns in groups:
        if is_lawful and (system := AutonomousDynamics.within(member)):
            estimates = np.concatenate([system.smoothed(run) for run in series.runs()])[:, columns]
            # A filter that takes a reading beyond all the others has lost the state there.
            readings = series.values[:, columns]
            is_beyond = (estimates < readings.min(axis=0)) | (estimates > readings.max(axis=0))
            result[:, columns] = np.where(is_beyond & series.observed[:, columns], readings, estimates)
        else:
            result[:, columns] = smoothed_by_innovations(member, series, columns)
    return result
