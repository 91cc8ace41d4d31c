"""Finding a series' seasons, and estimating their shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.signal.windows import tukey

from rbfcast.arrays import Flags, Floats, Integers
from rbfcast.frames import Frame, Power, Season

_RECENT = 30_000  # values that detection looks at
_DAYS = (24, 48, 96, 144, 288, 1440)  # in steps of an hour, down to a minute
_CALENDAR = (4, 7, 12, 365.25 / 7, 365.25, 365.25 * 24, *_DAYS, *(7 * day for day in _DAYS))
_PADDING = 8


def detect_seasons(values: Floats, expected: Sequence[float] = ()) -> tuple[float, ...]:
    """Up to two periods whose harmonics stand out as lines in the spectrum, shortest first.

    The calendar's periods are likely beforehand, so they need less evidence and fewer cycles than others. Those
    `expected` from the series' own dates need less still: a season that is not there shrinks to nearly nothing.
    """
    values = values[-_RECENT:]
    excess, size = _whitened_spectrum(values), _PADDING * len(values)
    hurdles: dict[float, float] = {p: 5 + 1.5 * np.log(p) for p in range(2, min(len(values) // 4, 2000) + 1)}
    hurdles |= {period: 0.4 * np.log(period) for period in _CALENDAR if 2.2 * period <= len(values)}
    hurdles |= {period: -0.5 for period in expected if 2.2 * period <= len(values)}
    taken = np.zeros(len(excess), bool)

    def lines(period: float) -> Integers:
        return np.rint(np.arange(1, min(period // 2, 200) + 1) * size / period).astype(np.int64).clip(max=size // 2)

    def evidence(period: float) -> float:
        """A log Bayes factor. Each harmonic may be a line or not, so absent ones count against a multiple."""
        places = lines(period)
        free = ~taken[places]
        ratio, prior = excess[places][free].clip(1, 200), (0.7 / np.arange(1, len(places) + 1) ** 0.5)[free]
        line = 13 * np.log1p(ratio / 12) - np.log(ratio) - 2  # the background is itself an estimate: heavy tails
        return float(np.logaddexp(np.log1p(-prior), np.log(prior) + line).sum() - hurdles[period])

    found: list[float] = []
    while len(found) < 2 and hurdles and evidence(best := max(hurdles, key=evidence)) > 0:
        # A week holds the day's harmonics: take the day first, and see what evidence is left for the week.
        parts = [part for part in hurdles if part >= 4 and best % part == 0 and best / part >= 5 and not found]
        parts = [part for part in parts if excess[lines(part)].sum() > 0.4 * excess[lines(best)].sum()]
        found.append(best := max(parts, key=evidence, default=best))
        taken[np.add.outer(lines(best), np.arange(-_PADDING, _PADDING + 1)).clip(0, size // 2)] = True
        # Beside a line lie its sidebands, which must not pass for a season: a second one has a higher hurdle.
        ratios = {period: max(period, best) / min(period, best) for period in hurdles}
        hurdles = {
            period: hurdles[period] + (3 if period in _CALENDAR else 3 * np.sqrt(period))
            for period, ratio in ratios.items()
            if ratio > 2.5
        }
    return tuple(sorted(found))


def _whitened_spectrum(values: Floats) -> Floats:
    """The periodogram over its local background: about 1, exponentially distributed, where there is no line."""
    times = np.arange(len(values))
    rest = values - np.polyval(np.polyfit(times, values, 1), times)
    rest = rest[1:] - rest[:-1] * (rest[1:] @ rest[:-1]) / (rest @ rest + 1e-300)  # flatten the steepest part
    power = np.abs(np.fft.rfft(rest * tukey(len(rest), 0.2), _PADDING * len(values))) ** 2
    coarse = power[::_PADDING]
    near, wide = (median_filter(coarse, size, mode="mirror") for size in (13, 41))
    background = np.maximum(near, wide) / np.log(2) + 1e-12 * len(values)
    return np.asarray(power / np.interp(np.arange(len(power)) / _PADDING, np.arange(len(coarse)), background))


def estimate_season(values: Floats, observed: Flags, period: float, memory: float) -> Season:
    """The recent cycles' average about the trend; a cycle `memory` cycles old counts 1/e as much as the last.

    Outliers are clipped, and each harmonic is shrunk by how much it varies between cycles. So a sharp daily
    shape stays sharp, while a yearly shape in noisy daily data comes out smooth.
    """
    size, cycles = round(period), int(min(len(values) // period, 5 * memory + 1))
    start = len(values) - cycles * period
    times = (start + np.arange(cycles * size) * (period / size)).clip(0)
    places = np.arange(len(values))
    table = np.interp(times, places, values - _trend(values, size)).reshape(cycles, size)
    real = observed[np.rint(times).astype(int).clip(max=len(values) - 1)].reshape(cycles, size)
    if not real.all():
        table = np.where(real, table, (table * real).sum(axis=0) / real.sum(axis=0).clip(1))
    if cycles >= 4:
        typical = np.median(table, axis=0)
        spread = np.abs(table - typical)
        limit = 3 * np.maximum(np.median(spread, axis=0), np.median(spread))
        table = typical + (table - typical).clip(-limit, limit)
    weights = np.exp(np.arange(1 - cycles, 1) / memory)
    weights /= weights.sum()
    harmonics = np.fft.rfft(table)
    mean, concentration = weights @ harmonics, weights @ weights
    variance = weights @ np.abs(harmonics - mean) ** 2 * concentration / max(1 - concentration, 1e-9)
    noise = uniform_filter1d(variance, 3, mode="nearest")
    signal = np.abs(mean) ** 2
    signal = 0.7 * signal + 0.3 * np.minimum(uniform_filter1d(signal, 5, mode="nearest"), 4 * noise)
    kept = (1 - noise * (1 + np.log10(max(size / 12, 1))) / (signal + 1e-300)).clip(0)
    kept[0] = 0
    return Season(period, np.fft.irfft(mean * kept, size), start)


def _trend(values: Floats, size: int) -> Floats:
    """The centered mean of one cycle, continued to both ends by the slope between the outer cycles."""
    sums = np.concatenate([[0], np.cumsum(values)])
    means, places = (sums[size:] - sums[:-size]) / size, np.arange(len(values)) - (size - 1) / 2
    reach = min(size, len(means) - 1)
    first, last = (means[reach] - means[0]) / max(reach, 1), (means[-1] - means[-1 - reach]) / max(reach, 1)
    beyond = first * places.clip(max=0) + last * (places - len(means) + 1).clip(0)
    return np.asarray(np.interp(places, np.arange(len(means)), means) + beyond)


@dataclass(frozen=True)
class Adjustment:
    """How to make a frame from training values."""

    power: Power = Power()
    periods: tuple[float, ...] = ()
    memory: float = 8  # in cycles

    def apply(self, values: Floats, observed: Flags) -> tuple[Frame, Floats, Flags]:
        """The frame, and the recent part of the series as it looks in it."""
        skipped = max(len(values) - int(max(_RECENT / 3, 5 * max(self.periods, default=0))), 0)
        rest, observed, seasons = self.power.forward(values[skipped:]), observed[skipped:], []
        # The longest first: its cycle holds the shorter ones whole, which then add only their recent change.
        for period in sorted(self.periods, reverse=True):
            if len(values) >= period:
                season = estimate_season(rest, observed, period, self.memory)
                rest = rest - season.at(np.arange(len(rest)))
                seasons.append(replace(season, start=season.start + skipped))
        return Frame(self.power, tuple(seasons)), rest, observed
