"""Rows in which an input does something unusual, and so may explain an odd reading."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Flags, Floats

_USUAL_QUANTILE = 0.8  # the quantile of an input's sizes that counts as usual
_SPIKE_FACTOR = 3  # a spike is this many times the usual size
_ROWS_EXPLAINED = 10  # after a spike
_RECENT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class InputSpikes:
    """The thresholds beyond which an input's value or change is a spike. Each array has the shape (inputs,)."""

    center: Floats
    far: Floats  # from the center
    sudden: Floats  # a change from one row to the next

    @classmethod
    def of(cls, inputs: Floats) -> "InputSpikes | None":
        """Learn the thresholds from `inputs` of shape (time, inputs); None if there are no inputs."""
        if not inputs.shape[1]:
            return None
        inputs = inputs[-_RECENT_ROWS:]
        center = np.median(inputs, axis=0)
        changes = np.diff(inputs, axis=0, prepend=inputs[:1])
        far, sudden = (
            _SPIKE_FACTOR * np.quantile(np.abs(sizes), _USUAL_QUANTILE, axis=0) for sizes in (inputs - center, changes)
        )
        return cls(center, far, sudden)

    def explain(self, values: Floats) -> Flags:
        """Return which rows of `values` (batch, time, variables) have a spike or follow one; shape (batch, time)."""
        from scipy.ndimage import maximum_filter1d  # slow to import

        inputs = values[..., -len(self.center) :]
        sudden = np.abs(np.diff(inputs, axis=1, prepend=inputs[:, :1])) > self.sudden
        unusual = (sudden | (np.abs(inputs - self.center) > self.far)).any(axis=2)
        return np.asarray(maximum_filter1d(unusual, _ROWS_EXPLAINED + 1, axis=1, origin=_ROWS_EXPLAINED // 2), bool)
