"""The effort that `auto` spends on a table of several variables, set from its size before the search starts."""

from typing import NamedTuple

from rbfcast.learners.direct.training import SAMPLES
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator

_LEAST_SAMPLES = 6000  # that each target's direct network gets, however many share them
_MOST_WORK = 3e6  # lagged values that autoregressions may read in all. The wide search takes up to 7 s a million


class Budget(NamedTuple):
    samples: int  # for each target's direct network
    is_wide: bool  # whether autoregressions and smoothing are tried beside it

    @classmethod
    def of(cls, validator: CrossValidator) -> "Budget":
        schema, splits = validator.fit_cache.whole.schema, validator.splits
        lags = min(max(4 * splits.horizon, 40), 600) * min(schema.predicted, 1 + policy.COVARIATES)
        is_wide = len(schema.variables) == 1 or schema.targets * splits.length * lags <= _MOST_WORK
        return cls(max(SAMPLES // schema.targets, _LEAST_SAMPLES), is_wide)
