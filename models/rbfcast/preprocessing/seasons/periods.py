"""Finding the periods at which a variable repeats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from rbfcast.core.arrays import Floats
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.preprocessing.seasons.period_estimate import BAND, PeriodEstimate, refine_period

_RECENT_ROWS = 30_000  # that detection looks at
_DAY_LENGTHS = (24, 48, 96, 144, 288, 1440)  # in steps of an hour, down to a minute
_CALENDAR_PERIODS = (4, 7, 12, 365.25 / 7, 365.25, 365.25 * 24, *_DAY_LENGTHS, *(7 * day for day in _DAY_LENGTHS))
_PADDING = 8  # the FFT's length over the series'
_LONGEST_UNEXPECTED = 2000  # steps in a period that no calendar suggests
_HARMONICS = 200  # of a period, at most
_MIN_CALENDAR_CYCLES = 2.2  # that a series must hold of a calendar's period
_MIN_CYCLES = 4  # that it must hold of any other
_LONGEST_PROPOSED = 53  # steps; one cycle says too little of a longer season
_SHORTEST_DAY = 6  # steps
_MANY_WEEKS = 8  # from which a week needs as much evidence as any period
_WEEK_SIGNIFICANCE = 0.03  # lenient, as a week that is not there shrinks to nearly nothing
_MIN_WEEKS = 4  # from which a daily season brings a weekly one with it
_SHORT_ROWS = 200  # up to here the spectrum shows its background poorly, so an F-test is tried too
_SIGNIFICANCE = {4: 0.003, 7: 0.003, 12: 0.01}  # the p-value that each period needs; most short series are monthly
_REFINING_EVIDENCE = 1.5  # that a refined period needs; twice that to replace a calendar's
_SHORTEST_REFINED = 2.5  # steps; a shorter cycle cannot be followed between them
_LONGEST_REFINED = 64  # a longer one is near a whole number anyway, and whole steps keep its edges sharp
_CHANCE_CYCLES = 5  # of one oscillation in a calendar's period, from which their meeting is taken for chance
_LEAST_YEAR = 50  # steps in a year of weeks or days
_PARTS = range(3, 14)  # cycles in a year that are no yearly season. Two are its summer and winter
_DOMINANT = 2  # times the power of a year's slower harmonics, from which one is a cycle of its own
_MIN_PURITY = 0.88  # a sine has 0.93. A cycle with less is left to the learners, which follow its phase
_DRIFT = 0.4  # of its power, which a true season may lose by drifting
_MIN_RATIO = 2.5  # of two periods: closer ones are a line and its sidebands


def with_periods(series: Series, options: FitOptions) -> Series:
    """Return the series with the periods that the user gave or, for `auto`, with those that it shows."""
    if options.season is not None:
        return replace(series, periods=tuple(sorted(set(options.season))))
    return find_periods(series) if options.method == "auto" else series


def find_periods(series: Series) -> Series:
    """Return the series with the periods of its first target.

    Where there are too few cycles to test one of the calendar's periods, it is proposed, and a backtest decides.
    Its harmonics have more cycles, so they may show where it cannot, and must not take its place.
    """
    if series.joins:  # Runs share no phase, and equally long ones would pass for a season.
        return replace(series, periods=())
    recent = series.tail(_RECENT_ROWS)
    values = recent.values[:, 0]
    expected = recent.calendar.cycles if recent.calendar else None
    untested = [
        cycle
        for cycle in expected or ()
        if cycle < len(values) < _MIN_CALENDAR_CYCLES * cycle and cycle <= _LONGEST_PROPOSED
    ]
    periods = detect_periods(values, expected)
    if not periods and len(values) <= _SHORT_ROWS:
        p_ratios = {
            cycle: seasonality_p_value(cycle, values) / significance
            for cycle, significance in _SIGNIFICANCE.items()
            if expected is None or cycle in expected
        }
        periods = tuple(cycle for cycle in sorted(p_ratios, key=p_ratios.__getitem__)[:1] if p_ratios[cycle] < 1)
    if untested and all(_may_be_shape_of(untested[0], period, values) for period in periods):
        periods = (untested[0],)
    if periods and (week := _week_of(periods[0], values, expected)) > periods[-1] / _MIN_RATIO:
        periods = (periods[0], week)
    if expected and len(expected) == 3 and periods == (expected[0],) and _MIN_WEEKS * expected[1] <= len(values):
        periods = (expected[0], expected[1])  # what follows the clock often follows the week, too faintly to show
    return replace(series, periods=periods)


def detect_periods(values: Floats, expected: Sequence[float] | None = None) -> tuple[float, ...]:
    """Return up to two periods whose harmonics stand out as lines in the periodogram, shortest first.

    Those `expected` from the series' own dates need little evidence and few cycles: a season that is not there
    shrinks to nearly nothing. Without dates, any calendar's periods are likelier than others.
    """
    values = values[-_RECENT_ROWS:]
    by_period = _evidence_thresholds(len(values), expected)
    if not by_period:
        return ()
    periods = np.array(list(by_period), float)
    thresholds = np.array(list(by_period.values()))
    excess = _whitened_spectrum(values)
    size = _PADDING * len(values)

    # The harmonics of every period in one run, each with its place in the spectrum.
    counts = np.minimum(periods // 2, _HARMONICS).astype(np.int64)
    period_indices = np.arange(len(periods)).repeat(counts)
    orders = np.arange(1, len(period_indices) + 1) - (np.cumsum(counts) - counts)[period_indices]
    places = np.minimum(np.rint(orders * size / periods[period_indices]).astype(np.int64), size // 2)
    strengths = np.bincount(period_indices, excess[places])
    # A log Bayes factor. Each harmonic may be a line or not, so absent ones count against a multiple.
    ratios = excess.clip(1, 200)
    odds = (1 + ratios / 12) ** 13 / (ratios * np.e**2)  # the background is itself an estimate: heavy tails
    support = np.log1p(0.7 / np.sqrt(orders) * (odds[places] - 1))

    detected: list[float] = []
    while len(detected) < 2 and (evidence := np.bincount(period_indices, support) - thresholds).max() > 0:
        best = int(evidence.argmax())
        # A week holds the day's harmonics: take the day first, and see what evidence is left for the week.
        parts = (periods >= 4) & (periods[best] % periods == 0) & (periods[best] / periods >= 5)
        parts &= (strengths > 0.4 * strengths[best]) & np.isfinite(thresholds)
        if parts.any() and not detected:
            best = int(np.where(parts, evidence, -np.inf).argmax())
        period = list(by_period)[best]
        lines = places[period_indices == best]
        refined = refine_period(period, support[period_indices == best], excess, len(values))
        is_chance = not detected and refined.cycles >= _CHANCE_CYCLES
        is_part = _is_part_of_year(period, refined, support[period_indices == best])
        if is_part or is_chance or period not in (expected or ()):
            if is_part:
                period = _part_of(period, refined)
            else:
                period = _refined_period(period, refined, period in _CALENDAR_PERIODS and not is_chance, len(values))
            harmonics = np.arange(1, min(period // 2, _HARMONICS) + 1)
            lines = np.append(lines, np.rint(harmonics * size / period)).astype(int)
        wanders = period != periods[best] and refined.purity < _MIN_PURITY
        if not wanders and all(max(period / other, other / period) > _MIN_RATIO for other in detected):
            detected.append(period)
        taken = np.zeros(len(excess), bool)
        reach = _PADDING * (BAND if wanders else 1)
        taken[np.add.outer(lines, np.arange(-reach, reach + 1)).clip(0, size // 2)] = True
        support[taken[places]] = 0
        # Beside a line lie its sidebands, which must not pass for a season: a second one needs more evidence.
        thresholds = thresholds + np.where(
            np.isin(periods, [*_CALENDAR_PERIODS, *(expected or ())]), 3, 3 * np.sqrt(periods)
        )
        thresholds[np.maximum(periods / period, period / periods) <= _MIN_RATIO] = np.inf
        thresholds[best] = np.inf
    return tuple(sorted(detected))


def _week_of(day: float, values: Floats, expected: Sequence[float] | None) -> float:
    """Return the length of a week of such days if the days' means follow one, and otherwise 0.

    A few weeks put their lines so close together that the spectrum takes them for its background.
    """
    if day % 1 or day < _SHORTEST_DAY or (expected is not None and 7 * day not in expected):
        return 0
    means = values[len(values) % int(day) :].reshape(-1, int(day)).mean(axis=1)
    significance = _WEEK_SIGNIFICANCE if len(means) < 7 * _MANY_WEEKS else _SIGNIFICANCE[7]
    return 7 * day if seasonality_p_value(7, means, by_rank=False) < significance else 0


def seasonality_p_value(period: int, values: Floats, by_rank: bool = True) -> float:
    """Return the p-value of there being no season of this period.

    It is an F-test of whether the whitened changes, or their ranks, differ by their place in the period.
    """
    if len(values) < max(_MIN_CALENDAR_CYCLES * period, period + 6):
        return 1.0
    changes = np.diff(values)
    places = np.arange(len(changes)) % period

    def unexplained(sample: Floats) -> Floats:
        at = places[: len(sample)]
        return np.asarray(sample - (np.bincount(at, sample) / np.bincount(at))[at])

    residuals = unexplained(changes)
    autocorrelation = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300), -0.5, 0.8)
    whitened = changes[1:] - autocorrelation * changes[:-1]
    if by_rank:
        whitened = np.searchsorted(np.sort(whitened.round(9)), whitened.round(9)).astype(float)
    within = float(np.sum(unexplained(whitened) ** 2))
    freedom = len(whitened) - period
    between = max(float(whitened.var()) * len(whitened) - within, 0)
    return float(fdtrc(period - 1, freedom, between * freedom / ((period - 1) * within + 1e-9)))


def _refined_period(period: float, refined: PeriodEstimate, is_calendar_period: bool, count: int) -> float:
    """Return the refined period if the evidence favors it, and else the detected one.

    A calendar's period is hard to unseat, but less so where it was only met by a multiple of the cycle.
    """
    if not _SHORTEST_REFINED <= refined.period <= min(count / _MIN_CYCLES, _LONGEST_REFINED):
        return period
    if is_calendar_period:
        unseated = refined.evidence > 2 * _REFINING_EVIDENCE and refined.loss > _DRIFT / min(refined.cycles**2, 4)
        return refined.period if unseated else period
    if refined.evidence > _REFINING_EVIDENCE or (refined.cycles > 2 and period % refined.cycles):
        return refined.period
    # Twice a cycle costs little, and may be right.
    return period if period % refined.cycles else period // refined.cycles


def _is_part_of_year(period: float, refined: PeriodEstimate, support: Floats) -> bool:
    """Return whether a year shows only through a shorter cycle that goes into it, as one of 13 weeks does.

    `support` is the evidence for each of the period's harmonics.
    """
    is_year = period % 1 > 0 and period > _LEAST_YEAR  # Any other period that is tried is whole, or short.
    return is_year and refined.cycles in _PARTS and support[: refined.cycles - 1].sum() <= 0


def _part_of(year: float, refined: PeriodEstimate) -> float:
    """Return the length of such a cycle: its exact share of the year, unless the evidence is against that."""
    return refined.period if refined.evidence > _REFINING_EVIDENCE else year / refined.cycles


def _may_be_shape_of(cycle: float, period: float, values: Floats) -> bool:
    """Return whether `period` is a harmonic of `cycle` and, in a year of weeks, does not outweigh all slower ones."""
    if not _is_harmonic(period, cycle, len(values)):
        return False
    if cycle < _LEAST_YEAR or (order := round(cycle / period)) not in _PARTS:
        return True
    times = np.arange(len(values))
    rest = values - np.polyval(np.polyfit(times, values, 1), times)
    powers = np.abs(np.exp(2j * np.pi / cycle * np.outer(np.arange(1, order + 1), times)) @ rest) ** 2
    return bool(powers[-1] <= _DOMINANT * powers[:-1].sum())


def _is_harmonic(period: float, cycle: float, count: int) -> bool:
    """Return whether `period` is a harmonic of `cycle`, as far as the spectrum of `count` values can tell."""
    return abs(1 / period - round(cycle / period) / cycle) < 0.5 / count


def _evidence_thresholds(count: int, expected: Sequence[float] | None) -> dict[float, float]:
    """Return the periods that `count` values can show, and the evidence that each needs."""
    whole = np.arange(2, min(count // _MIN_CYCLES, _LONGEST_UNEXPECTED) + 1)
    thresholds: dict[float, float] = dict(zip(whole.tolist(), (5 + 1.5 * np.log(whole)).tolist(), strict=True))
    likely = (
        {period: 0.4 * np.log(period) * max(_MIN_CYCLES * period / count, 1) ** 2 for period in _CALENDAR_PERIODS}
        if expected is None
        else dict.fromkeys(expected, -0.5)
    )
    return thresholds | {
        period: threshold for period, threshold in likely.items() if _MIN_CALENDAR_CYCLES * period <= count
    }


def _whitened_spectrum(values: Floats) -> Floats:
    """Return the periodogram over its local background: exponential with a mean of 1 where there is no line."""
    from scipy.ndimage import median_filter  # slow to import

    times = np.arange(len(values))
    rest = values - np.polyval(np.polyfit(times, values, 1), times)
    rest = rest[1:] - rest[:-1] * (rest[1:] @ rest[:-1]) / (rest @ rest + 1e-300)  # flatten the steepest part
    edges = np.minimum(times[:-1], times[-2::-1]) / (0.1 * (len(rest) - 1))
    taper = np.sin(np.pi / 2 * edges.clip(max=1)) ** 2  # Tukey's, over a tenth at each end
    power = np.abs(np.fft.rfft(rest * taper, _PADDING * len(values))) ** 2
    coarse = power[::_PADDING]
    near, wide = (median_filter(coarse, size, mode="mirror") for size in (13, 41))
    background = np.maximum(near, wide) / np.log(2) + 1e-12 * len(values)
    return np.asarray(power / np.interp(np.arange(len(power)) / _PADDING, np.arange(len(coarse)), background))
