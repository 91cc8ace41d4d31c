"""The effects of certain days on a series or a panel: holidays, dates, days of the month and counts of weekdays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import DAY, Calendar
from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.dictionary import dictionary_of, families_for
from rbfcast.preprocessing.calendar.features import Feature, days_around
from rbfcast.preprocessing.calendar.search import FeatureSearch
from rbfcast.preprocessing.calendar.totals import Totals
from rbfcast.preprocessing.calendar.whitening import Whitening

_LONGEST_STEP = 100  # days
_NEARLY_ZERO = 0.005  # of a series' size, which stands for zero on the log scale
_MOST_ZEROS = 0.15  # the share up to which effects may multiply
_ADDITIVE_GAIN = 0.8  # of the error of effects that multiply, which effects that add must reach
_SHRINKAGE = 2  # an effect with the statistic t keeps t^2 / (t^2 + this) of its size
_HUBER = 3  # standard deviations, beyond which a residual counts less
_REWEIGHTINGS = 3
_SCALE_DEVIATION = 0.5  # by which the series of a panel are expected to differ in their share of its effects


@dataclass(frozen=True)
class Effect:
    feature: Feature
    size: float  # for each of the feature's days that a step holds

    @property
    def name(self) -> str:
        return self.feature.name


@dataclass(frozen=True, eq=False)
class CalendarEffects:
    """A sparse regression on calendar features. Their sum is the logarithm of a factor, or else an amount to add."""

    effects: tuple[Effect, ...]
    holidays: str | None  # the country or region
    multiplies: bool
    usual: float  # the sum at an ordinary step, which counts as no effect
    scale: float = 1.0  # of the sum, for one series

    @classmethod
    def of(cls, series: Sequence[Series]) -> "CalendarEffects | None":
        """Learn what the first columns of series with one step share; None if no day stands out.

        What their inputs explain is left to those. For more than one series, `scaled_to` fits the result to each.
        """
        holidays = series[0].holidays
        members = [Totals.of(member) for member in series if _may_show_effects(member, len(series))]
        if not (members := [member for member in members if member.size]):
            return None
        totals = Totals.pooled(members)
        families = families_for(totals.step_days, int(totals.after[-1] - totals.first[0]), holidays is not None)
        if not families or totals.step_days > _LONGEST_STEP or not totals.is_enough:
            return None
        multiplies = bool(totals.values.min() >= 0 and np.mean(totals.values == 0) <= _MOST_ZEROS)
        values = _on_scale(totals.values, multiplies)
        days = days_around(int(totals.first[0]), int(totals.after[-1]), holidays)
        dictionary = dictionary_of(families, days)
        first, after = totals.first - days.numbers[0], totals.after - days.numbers[0]
        search = FeatureSearch(dictionary, first, after, Whitening.of(values, totals))
        if not (chosen := search.run(values)):
            return None
        # The effects distorted the model of the noise, so search again with that of what they leave.
        columns = search.columns(chosen)
        sizes, _ = _regress(values, columns, search.whitening)
        search = FeatureSearch(dictionary, first, after, Whitening.of(values - columns @ sizes, totals))
        if not (chosen := search.run(values)):
            return None
        columns = search.columns(chosen)
        sizes, residuals = _regress(values, columns, search.whitening)
        if multiplies:
            amounts, amount_residuals = _regress(_on_scale(totals.values, False), columns, search.whitening)
            affected = columns.any(axis=1)
            errors = np.abs(residuals * np.exp(values))[affected].sum()
            if np.abs(amount_residuals[affected]).sum() < _ADDITIVE_GAIN * errors:
                multiplies = False
                sizes = amounts
        effects = tuple(map(Effect, map(dictionary.feature, chosen), sizes.tolist()))
        usual = float(np.median(columns @ sizes))
        return cls(effects, holidays, multiplies, usual, 1.0 if multiplies else totals.size)

    def scaled_to(self, series: Series) -> "CalendarEffects":
        """Return a panel's effects as strongly as one of its series shows them, shrunk toward the panel's strength."""
        totals = Totals.of(series)
        unit = 1.0 if self.multiplies else totals.size
        if not totals.is_enough:
            return replace(self, scale=unit)
        shared = self._by_effect(totals.first, totals.after).sum(axis=0) - self.usual
        if self.multiplies and (totals.values.min() < 0 or np.mean(totals.values == 0) > _MOST_ZEROS):
            values = totals.values
            shared = np.expm1(shared)
        else:
            values = _on_scale(totals.values, self.multiplies)
        whitening = Whitening.of(values - shared, totals)
        column, rest = whitening.apply(np.column_stack([shared, values - shared])).T
        variance = rest @ rest / whitening.freedom
        excess = column @ rest / (column @ column + variance / _SCALE_DEVIATION**2 + 1e-300)
        return replace(self, scale=unit * max(1 + float(excess), 0))

    def at(self, calendar: Calendar, steps: Integers) -> Floats:
        """Return the sum of the effects at these steps after the calendar's last value."""
        return np.asarray(sum(self.parts(calendar, steps).values(), np.zeros(steps.shape)) - self.scale * self.usual)

    def parts(self, calendar: Calendar, steps: Integers) -> dict[str, Floats]:
        """Return each effect at these steps, by name. They add up to `at`, but for a constant."""
        parts: dict[str, Floats] = {}
        by_effect = self._by_effect(*calendar.day_spans(steps, calendar.ends_weeks))
        for effect, sizes in zip(self.effects, by_effect, strict=True):
            parts[effect.name] = parts.get(effect.name, 0) + self.scale * sizes
        return parts

    def without_holidays(self) -> "CalendarEffects":
        """Return the effects as if the country had no holidays."""
        effects = []
        for effect in self.effects:
            feature = effect.feature
            if feature.kind == "not_holiday":
                effects.append(
                    Effect(Feature("part_of_week", feature.label.removesuffix(" but for holidays")), effect.size)
                )
            elif not feature.needs_holidays:
                effects.append(effect)
        return replace(self, effects=tuple(effects))

    def _by_effect(self, first: Integers, after: Integers) -> Floats:
        """Return each effect, unscaled, in each span of days; shape (effects, spans)."""
        return np.array([effect.size * effect.feature.counts(first, after, self.holidays) for effect in self.effects])


def _may_show_effects(series: Series, members: int) -> bool:
    """Return whether a series has short dated steps and, if it is alone, spans enough days for some features."""
    if series.calendar is None:
        return False
    span = int(np.ptp(series.calendar.wall_times(np.array([-len(series), 0])))) // DAY
    if span > _LONGEST_STEP * len(series):
        return False
    return members > 1 or bool(families_for(span / len(series), span, series.holidays is not None))


def _on_scale(values: Floats, is_logarithmic: bool) -> Floats:
    """Return the logarithms, or else the values with a lone extreme pulled in, as it may be a fault."""
    if is_logarithmic:
        return np.asarray(np.log(np.maximum(values, _NEARLY_ZERO)))
    low, high = np.sort(values)[[1, -2]]
    return np.asarray(values.clip(2 * low - high, 2 * high - low))


def _regress(values: Floats, columns: Floats, whitening: Whitening) -> tuple[Floats, Floats]:
    """Return the columns' sizes and the whitened residuals, by an adaptive ridge with Huber's weights."""
    design = whitening.apply(columns)
    target = whitening.apply(values)
    weights = np.ones(len(target))
    ridge = np.full(design.shape[1], 1e-9)
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights
        sizes = np.linalg.solve(weighted @ design + np.diag(ridge), weighted @ target)
        residuals = target - design @ sizes
        deviation = float(np.std(residuals)) + 1e-12
        weights = 1 / np.maximum(np.abs(residuals) / (_HUBER * deviation), 1)
        ridge = _SHRINKAGE * deviation**2 / (sizes**2 + 1e-12)
    return np.asarray(sizes), residuals
