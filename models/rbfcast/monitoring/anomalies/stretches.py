"""Preparing a feed's rows for the detector: their scale, and what to do about gaps, outliers and inputs."""

import numpy as np

from rbfcast.core.arrays import Flags, Floats, compiled
from rbfcast.monitoring.anomalies.detector import Stretch
from rbfcast.monitoring.anomalies.views import LOOKBACK, view_vectors
from rbfcast.monitoring.one_step_filter import OneStepFilter
from rbfcast.monitoring.rows import Rows

_SHORT_GUESS = 3  # stand-ins in a row that leave a shape as it is
_FARTHEST = 1e6  # ranges, or limits: a reading that lies further off is no more unusual


def stretches_of(
    one_step_filter: OneStepFilter, rows: Rows, errors: Floats, glaring: Flags, start: int
) -> list[Stretch]:
    """Return each target's stretch, from `start` to the end of the rows. `errors` are in the limit for outliers.

    A `glaring` outlier is scored, but is not learnt, and later rows see its stand-in. So it is an event of its own
    length, and the next one is an alarm too. Inputs may bring about any level and shape, so a model that reads some
    is judged by its errors in the place of its values.
    """
    one_step = one_step_filter.one_step
    # A day of 23 or 25 hours has a new shape, and is no fault.
    clock_changes = one_step.clock_changes(np.arange(rows.start, rows.end))
    stretches = []
    for target, quantiles in enumerate(one_step_filter.bands):
        hidden = glaring[:, target].copy()
        if one_step_filter.is_driven:
            sent = errors[:, target] / 2
            stand_ins = np.zeros(len(rows))
        else:  # A logarithm, which may suit the errors, would make shapes of the troughs alone.
            both = np.array([rows.sent[:, target], rows.cleaned[:, target]])
            sent, stand_ins = quantiles.scale.rescale.forward(both[..., None])[..., 0]
        vectors = stretch_vectors(sent, stand_ins, errors[:, target].copy(), hidden, clock_changes, rows.end - start)
        observed = ~np.isnan(rows.sent[start - rows.start :, target])
        stretches.append(Stretch(start, vectors, observed, ~hidden[start - rows.start :]))
    return stretches


@compiled
def stretch_vectors(
    sent: Floats, stand_ins: Floats, errors: Floats, hidden: Flags, clock_changes: Flags, count: int
) -> Floats:
    """Return `view_vectors` of the last `count` rows, where later rows see stand-ins for gaps and `hidden` readings."""
    value_lines = np.full((2, LOOKBACK + len(sent)), np.nan)
    error_lines = np.full((2, LOOKBACK + len(sent)), np.nan)
    guesses = 0  # stand-ins in a row
    for row in range(len(sent)):
        at = LOOKBACK + row
        value_lines[0, at] = _clipped(sent[row])
        error_lines[0, at] = _clipped(errors[row])
        guesses = guesses + 1 if hidden[row] or np.isnan(sent[row]) else 0
        if guesses <= _SHORT_GUESS and not clock_changes[row]:
            value_lines[1, at] = _clipped(stand_ins[row] if guesses else sent[row])
        if not hidden[row]:
            error_lines[1, at] = error_lines[0, at]
    return view_vectors(value_lines, error_lines, count)


@compiled
def _clipped(value: float) -> float:
    return value if np.isnan(value) else min(max(value, -_FARTHEST), _FARTHEST)
