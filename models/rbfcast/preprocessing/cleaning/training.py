"""Fitting an outlier detector to a variable that may itself hold outliers."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rbfcast.core.arrays import Flags, Floats
from rbfcast.preprocessing.cleaning.filtering import CONFIRMING_READINGS
from rbfcast.preprocessing.cleaning.outlier_detector import MIN_STUCK_RUN, OutlierDetector
from rbfcast.preprocessing.transforms import Power, Rescale, powers

_RECENT_ROWS = 4000  # that a detector learns from
_ORDERS = (1, 2, 4, 8, 13, 26)  # the last two span a year of months and a day of hours
_ROWS_PER_WEIGHT = 5
_LEAST_ROWS = 8
_MIN_NOISE = 1e-3  # of the standard deviation, so that an exact series' rounding errors are no outliers
_LEAST_LIMIT = 6.0  # standard deviations
_TAIL_EXPONENT = 2.8  # gives a limit of 6.4 deviations for normal errors, 12 for Laplace's, and none for rainfall
_MAX_USUAL_STEPS = 5  # typical changes that a value which mostly stays put may make
_LONGEST_RUN = 30  # outliers in a row
_RUN_SHARE = 0.1  # of the series: the longest run of outliers
_STUCK_SHARE = 0.15  # of the series: the longest run of stuck readings
_CALENDAR_PERIODS = (4, 7, 12, 24, 52, 53, 168, 364, 365, 366)  # that one interval between pulses can show
_POWER_PENALTY = 0.03  # the gain in log-likelihood a value that a power must bring


def fit_outlier_detector(values: Floats, observed: Flags) -> OutlierDetector | None:
    """Return the detector for one variable; None if there are too few readings in a row to learn from."""
    values, observed = values[-_RECENT_ROWS:], observed[-_RECENT_ROWS:]
    if observed.sum() < _LEAST_ROWS:
        return None
    usable = observed & ~_gross_outliers(values, observed)
    rescale = Rescale.to_unit_range(values[usable, None])
    if not rescale.scale[0]:  # in a constant variable, a change by its own size is large
        rescale = Rescale(rescale.offset, (abs(rescale.offset[0]) or float(np.abs(values).max()) or 1.0,))
    scaled = rescale.forward(values[:, None])
    power = _best_power(scaled[usable], rescale.forward(np.zeros(1)))
    transformed = power.forward(scaled)[:, 0]
    center = float(transformed[usable].mean())
    spread = float(transformed[usable].std())
    if (fitted := _autoregression(transformed - center, usable, _MIN_NOISE * spread)) is None:
        return None
    weights, constant, errors = fitted
    noise = max(float(np.quantile(errors, 0.8)) / 1.28, _MIN_NOISE * spread) or 0.1
    limit = max(_tail_limit(errors), _LEAST_LIMIT * noise, _MAX_USUAL_STEPS * _usual_step(transformed[usable]))
    detector = OutlierDetector(
        rescale=rescale,
        power=power,
        center=center,
        noise=noise,
        weights=np.pad(weights, (0, max(CONFIRMING_READINGS + 1 - len(weights), 0))),
        drive=constant / noise,
        spread=max(spread / noise, 1.0),
        limit=limit / noise * (1 + 10 / len(errors)),  # few errors understate the next
        longest=int(np.clip(_RUN_SHARE * len(values), 2, _LONGEST_RUN)),
        longest_stuck=0 if _repeats_naturally(values[observed]) else int(_STUCK_SHARE * len(values)),
    )
    return _allowing_pulses(detector, values, observed)


def _tail_limit(sizes: Floats) -> float:
    """Return a size that the bulk of `sizes` never reaches, extrapolated from two quantiles of their tail."""
    far = max(min(0.95, 1 - 3 / len(sizes)), 0.6)
    near, edge = np.quantile(sizes, [1 - min(4 * (1 - far), 0.7), far])
    return float(edge * (edge / max(near, edge / 10)) ** _TAIL_EXPONENT) if edge else 0.0


def _usual_step(values: Floats) -> float:
    """Return the typical change of a variable that often does not change, such as a count or a coarse reading."""
    changes = np.abs(np.diff(values))
    moves = changes[changes > 0]
    return float(np.median(moves)) if 6 <= len(moves) < 0.7 * len(changes) else 0.0


def _gross_outliers(values: Floats, observed: Flags) -> Flags:
    """Flag readings so far from their neighbors, or from all others, that they would spoil a least-squares fit."""
    from scipy.ndimage import median_filter  # slow to import

    real = values[observed]
    low, high = np.quantile(real, [0.06, 0.94])
    # An outlier makes two large changes, but only one large departure.
    changes = np.abs(np.diff(real))
    departures = np.abs(real - median_filter(real, 5, mode="mirror"))
    threshold = min(_tail_limit(changes), max(_tail_limit(departures), _MAX_USUAL_STEPS * np.quantile(changes, 0.8)))
    threshold = max(threshold, _MAX_USUAL_STEPS * _usual_step(real))
    odd = departures > threshold
    if high > low:
        odd |= np.maximum(low - real, real - high) > max(3 * (high - low), threshold)
    gross = np.zeros(len(values), bool)
    gross[observed] = odd & (odd.mean() < 0.25)
    return gross


def _best_power(values: Floats, zero: Floats) -> Power:
    """Return the Box-Cox power under which the changes are likeliest, taken as Laplace-distributed."""

    def unevenness(power: Power) -> float:
        transformed = power.forward(values)
        slopes = power.forward(values + 0.002) - transformed
        cost = np.log(np.abs(np.diff(transformed, axis=0)).mean() + 1e-12) - np.log(slopes).mean()
        return float(cost if power.exponent == 1 else cost + _POWER_PENALTY)

    return min(powers(values, zero).values(), key=unevenness)


def _autoregression(values: Floats, usable: Flags, min_noise: float) -> tuple[Floats, float, Floats] | None:
    """Return the weights, the constant and the absolute residuals of an autoregression, with its order by BIC.

    It is fitted again without the rows that outliers spoil. None if there are too few usable rows in a run.
    """
    unbroken = np.arange(len(values)) - np.maximum.accumulate(np.where(usable, -1, np.arange(len(values))))
    orders = [order for order in _ORDERS if (unbroken > order).sum() >= max(_ROWS_PER_WEIGHT * order, usable.sum() / 5)]
    if not orders:
        return None
    most = orders[-1]
    times = np.flatnonzero(unbroken > most)
    windows = sliding_window_view(values, most + 1)[times - most, ::-1]
    design = np.column_stack([np.ones(len(times)), windows[:, 1:]])
    targets = windows[:, 0]
    kept = np.ones(len(times), bool)
    for _ in range(3):
        rows = design[kept]
        count = len(design[kept])
        gram = rows.T @ rows + (count * min_noise**2 + 1e-12) * np.diag(np.arange(most + 1) > 0)
        moments = targets[kept] @ rows
        fits = [np.linalg.solve(gram[: order + 1, : order + 1], moments[: order + 1]) for order in orders]
        residuals = [np.abs(targets - design[:, : len(fit)] @ fit) for fit in fits]
        costs = [
            2 * count * np.log(residual[kept].mean() + min_noise + 1e-12) + len(fit) * np.log(count)
            for fit, residual in zip(fits, residuals, strict=True)
        ]
        fit, errors = fits[np.argmin(costs)], residuals[np.argmin(costs)]
        # An outlier also spoils the rows that have it among their lags.
        outlier_times = np.where(errors > max(_tail_limit(errors), _LEAST_LIMIT * min_noise), times, -most - 1)
        clear = times - np.maximum.accumulate(outlier_times) > most
        if clear.sum() in (count, len(times)) or clear.mean() < 0.3:
            break
        kept = clear
    return fit[1:], float(fit[0]), errors[kept] * np.sqrt(count / max(count - 2 * len(fit), 1))


def _repeats_naturally(values: Floats) -> bool:
    """Whether equal readings in a row are common, or at one level again and again, or at a limit that others near."""
    edges = np.flatnonzero(np.diff(values[1:] == values[:-1], prepend=False, append=False)).reshape(-1, 2)
    long = edges[:, 1] - edges[:, 0] + 1 >= MIN_STUCK_RUN
    levels, run_counts = np.unique(values[edges[long, 0]], return_counts=True)
    others = values[~np.isin(values, levels)]
    extent = np.ptp(values)
    ends = [level for level in levels if level in (values.min(), values.max())]
    saturates = any(np.sum(np.abs(others - level) < 0.03 * extent) >= MIN_STUCK_RUN for level in ends)
    stuck = (edges[long, 1] - edges[long, 0]).sum() / len(values)
    return bool(
        (~long).sum() > 0.02 * len(values) or run_counts.max(initial=0) >= 4 or saturates or stuck > 2 * _STUCK_SHARE
    )


def _allowing_pulses(detector: OutlierDetector, values: Floats, observed: Flags) -> OutlierDetector:
    """Return the detector with its limit raised above any spikes that come at regular times, which are signal."""
    standardized = detector.standardized(values)
    for _ in range(3):  # a pulse may have several peaks, each of which shows once the limit has passed the last
        filled, kept = replace(detector, longest_stuck=0).screen(values[None], observed[None])
        sizes = np.where(observed & ~kept[0], standardized - detector.standardized(np.nan_to_num(filled[0])), 0)
        pulses = [size for sign in (1, -1) if (size := _pulse_size(sign * sizes))]
        if not pulses:
            break
        detector = replace(detector, limit=max(2 * max(pulses), 1.5 * detector.limit))
    return detector


def _pulse_size(sizes: Floats) -> float:
    """Return the typical height of the runs of positive sizes if they recur evenly, and else 0."""
    starts = np.flatnonzero(np.diff(sizes > 0, prepend=False) & (sizes > 0))
    if len(starts) < 2:
        return 0.0
    gaps = np.diff(starts)
    heights = np.maximum.reduceat(sizes, starts)
    period = float(np.median(gaps))
    # The fewer they are, the more exact the rhythm must be, as chance gives a rough one.
    even = np.abs(gaps - np.rint(gaps / period).clip(1, 2) * period) <= min(0.012 * (len(gaps) - 1) ** 2, 0.15) * period
    height = float(np.median(heights))
    alike = np.abs(np.log2(heights / height)) < 1
    exact = len(starts) > 2 and not np.ptp(gaps)  # a new habit, such as a day of closing
    if len(starts) < 5 and not (alike.all() and (exact or (len(starts) + 1) * period >= len(sizes))):
        return 0.0
    if len(starts) == 2:
        return height if period in _CALENDAR_PERIODS else 0.0
    return height if min(even.mean(), alike.mean()) >= 0.75 else 0.0
