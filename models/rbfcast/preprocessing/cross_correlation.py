"""Prewhitened cross-correlation: which other variables lead a target, and by how many steps."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_toeplitz

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.series import Series
from rbfcast.preprocessing.filters import overlaps

_RECENT_ROWS = 20_000
_PREWHITENING_ORDER = 8  # of the filter that removes autocorrelation, which would make anything look related
_MAX_DELAY = 200  # steps
_MAX_DELAY_SHARE = 0.15  # of the rows
_CHANCE_MARGIN = 1.3  # deviations beyond the largest correlation that chance is expected to give
_EARLY = 2  # steps before a dead time's end at which a window opens, as the estimate may be late
_ONSET = 0.35  # of the strongest correlation: where a response has begun


@dataclass(frozen=True)
class CrossCorrelation:
    """How strongly, and how late, a target responds to one other variable."""

    strength: float  # the largest correlation at any delay, over what chance could give
    delay: int  # steps until the target begins to respond
    peak: int  # and until it responds most

    @property
    def clear_peak(self) -> int:
        """The peak, or 0 where chance could have given it."""
        return self.peak if self.strength > 1 else 0


def cross_correlations(series: Series) -> list[CrossCorrelation]:
    """Return each later variable's cross-correlation with the first. A covariate counts from a delay of 1."""

    def find() -> list[CrossCorrelation]:
        values = series.values[-_RECENT_ROWS:]
        if values.shape[1] == 1:
            return []
        longest = int(np.clip(_MAX_DELAY_SHARE * min(len(values), series.typical_run), 1, _MAX_DELAY))
        depths = series.tail(_RECENT_ROWS).rows_into_run
        target = _prewhitened(values[:, 0], depths)
        return [
            _cross_correlation(target, values[:, column], int(column < series.schema.predicted), longest, depths)
            for column in range(1, values.shape[1])
        ]

    return series.cached("links", find)


def dead_times(series: Series) -> Integers:
    """Return the steps by which each variable's window may be moved back: 0 for all but inputs with a clear delay."""
    delays = [
        max(correlation.delay - _EARLY, 0) if correlation.strength > 1 else 0
        for correlation in cross_correlations(series)
    ]
    return np.where(np.arange(series.values.shape[1]) < series.schema.predicted, 0, [0, *delays])


def _cross_correlation(target: Floats, other: Floats, first: int, longest: int, depths: Integers) -> CrossCorrelation:
    # Its distance from the middle too, as a response may be the same on both sides.
    forms = [_prewhitened(form, depths) for form in (other, np.abs(other - np.median(other)))]
    sizes = np.max([_correlations(target, form, longest) for form in forms], axis=0)[first:] * np.sqrt(len(other))
    peak = int(sizes.argmax())
    chance = np.sqrt(2 * np.log(4 * len(sizes)))
    # An input that is set at regular times correlates with itself, so the peak has an echo one hold earlier.
    echoes = sizes[peak] * np.max([_correlations(form, form, peak) for form in forms], axis=0)[:0:-1]
    echoes[-_PREWHITENING_ORDER:] = 0  # The filter has removed those of shorter holds.
    begun = np.append(sizes[:peak] - echoes >= max(_ONSET * sizes[peak], chance), True)
    return CrossCorrelation(float(sizes[peak] / (chance + _CHANCE_MARGIN)), first + int(begun.argmax()), first + peak)


def _correlations(later: Floats, earlier: Floats, longest: int) -> Floats:
    """Return the size of the correlation of two standardized series at each delay from 0 to `longest`."""
    return np.abs(overlaps(np.pad(later, (0, longest)), earlier)) / len(earlier)


def _prewhitened(values: Floats, depths: Integers) -> Floats:
    """Return the residuals of a Yule-Walker autoregression, clipped at 5 deviations and standardized."""
    centered = values - values.mean()
    order = min(_PREWHITENING_ORDER, (int(depths.max()) + 1) // 8)
    autocovariance = np.array([centered[lag:] @ centered[: len(values) - lag] for lag in range(order + 1)])
    if not autocovariance[0]:
        return np.zeros(len(values))
    autocovariance[0] *= 1 + 1e-9
    weights = solve_toeplitz(autocovariance[:-1], autocovariance[1:]) if order else np.empty(0)
    residuals = np.convolve(centered, np.append(1, -weights))[: len(values)]
    residuals[depths < order] = 0  # at the start of each run
    residuals = residuals.clip(-5 * residuals.std(), 5 * residuals.std())
    return np.asarray((residuals - residuals.mean()) / (residuals.std() or 1))
