"""What is found out about a training series before any candidate sees it."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.limits import ForecastLimits
from rbfcast.learners.pipeline import Pipeline
from rbfcast.preprocessing.calendar.adjustment import Adjustment
from rbfcast.preprocessing.calendar.cleaner import CalendarCleaner, restored_series
from rbfcast.preprocessing.calendar.counter import ResettingCounter
from rbfcast.preprocessing.calendar.detection import find_adjustments
from rbfcast.preprocessing.calendar.effect_removal import EffectRemoval
from rbfcast.preprocessing.cleaning.history_cleaner import HistoryCleaner, on_last_level, remove_outliers
from rbfcast.preprocessing.cleaning.input_spikes import InputSpikes
from rbfcast.preprocessing.cleaning.level_shifts import following_rare_shifts
from rbfcast.preprocessing.cleaning.outlier_detector import OutlierDetector
from rbfcast.preprocessing.cleaning.training import fit_outlier_detector
from rbfcast.preprocessing.seasons.periods import with_periods
from rbfcast.preprocessing.traits import is_intermittent, stays_above_zero
from rbfcast.preprocessing.transforms import Rescale

_JOIN_GAP = 30  # rows, over which an outlier detector forgets the run before


@dataclass(frozen=True, eq=False)
class PreparedData:
    cleaned: Series  # with wild readings as gaps
    series: Series  # as dynamic candidates see it: also on its last level, from 0 to 1, and with its traits found
    rescale: Rescale
    detectors: tuple[OutlierDetector | None, ...]
    events: InputSpikes | None
    adjustments: tuple[Adjustment, ...]  # that take the calendar out of the series, in order
    adjusted: Series  # as the other candidates see it: `series` after those, again from 0 to 1
    adjusted_rescale: Rescale
    limits: ForecastLimits

    @classmethod
    def of(cls, sent: Series, options: FitOptions, earlier: "PreparedData | None" = None) -> "PreparedData":
        """Prepare a series. It takes over the calendar effects of an `earlier` beginning of it, if given one."""
        known = earlier.adjustments if earlier else None
        adjustments, adjusted = find_adjustments(sent, known) if options.method == "auto" else ((), sent)
        detectors, events, cleaned = _without_outliers(adjusted, options)
        (shift_adjusted,) = on_last_level(detectors, cleaned.values[None])
        rescale = Rescale.to_unit_range(shift_adjusted)
        adjusted = replace(cleaned, values=shift_adjusted).mapped(rescale.forward)
        adjusted_rescale = rescale
        if any(isinstance(adjustment, ResettingCounter) for adjustment in adjustments):
            # Later readings include an odd increment, so it is only kept out of training.
            amounts = adjustments[0].adjust_series(sent)
            detectors = ()
            cleaned = sent
            shift_adjusted = sent.values
        elif adjustments:
            shift_adjusted = restored_series(adjustments, replace(cleaned, values=shift_adjusted), sent).values
            amounts = cleaned = restored_series(adjustments, cleaned, sent)
        else:
            amounts = cleaned
        counted = tuple(map(is_intermittent, _observed_targets(amounts)))
        series = adjusted = with_periods(replace(adjusted, counted=counted), options)
        if adjustments:
            rescale = Rescale.to_unit_range(shift_adjusted)
            series = replace(cleaned, values=shift_adjusted, counted=counted, periods=adjusted.periods)
            series = series.mapped(rescale.forward)
        real = _observed_targets(cleaned)
        floored = tuple(map(stays_above_zero, real))
        extent = Rescale.to_unit_range(cleaned.values)
        low = np.array(extent.offset)
        limits = ForecastLimits.of(low, low + extent.scale, len(sent), floored, options).saturating(real, options)
        return cls(cleaned, series, rescale, detectors, events, adjustments, adjusted, adjusted_rescale, limits)

    def around(self, forecaster: Forecaster) -> Pipeline:
        """Return the pipeline of a forecaster that works in the user's units."""
        cleaner = HistoryCleaner(self.detectors, self.events)
        if self.adjustments:
            cleaner = CalendarCleaner(self.detectors, self.events, self.adjustments)
        return Pipeline(cleaner=cleaner, forecaster=forecaster, limits=self.limits)

    def without_holidays(self) -> "PreparedData":
        """Return the same data, with the effects of public holidays left out of its adjustments."""
        adjustments = tuple(
            adjustment.without_holidays() if isinstance(adjustment, EffectRemoval) else adjustment
            for adjustment in self.adjustments
        )
        return replace(self, adjustments=adjustments)


def _without_outliers(
    series: Series, options: FitOptions
) -> tuple[tuple[OutlierDetector | None, ...], InputSpikes | None, Series]:
    """Return each predicted variable's outlier detector, the inputs' spikes, and the series with outliers as gaps."""
    apart, observed = _runs_apart(series)
    columns = zip(apart.T[: series.schema.predicted], observed.T, strict=False)
    detectors = tuple(fit_outlier_detector(*column) for column in columns)
    if options.outliers == "keep":
        detectors = tuple(detector and detector.gaps_only() for detector in detectors)
    events = InputSpikes.of(series.values[:, series.schema.predicted :])
    if events:
        detectors = tuple(detector and detector.lenient() for detector in detectors)
    by_run = [remove_outliers(detectors, events, run.values[None], run.observed[None]) for run in series.runs()]
    values = np.concatenate([cleaned[0] for cleaned, _ in by_run])
    kept = np.concatenate([flags[0] for _, flags in by_run])
    if options.outliers != "keep" and not events and not series.joins:  # Each run starts on a level of its own.
        detectors = tuple(
            detector and following_rare_shifts(detector, column)
            for detector, column in zip(detectors, values.T, strict=False)
        )
    return detectors, events, replace(series, values=values, observed=kept)


def _runs_apart(series: Series) -> tuple[Floats, Flags]:
    """Return the values and their flags with a gap at each join, which no window of observed values then crosses."""
    if not series.joins:
        return series.values, series.observed
    places = series.run_edges[1:-1].repeat(min(series.typical_run, _JOIN_GAP))
    observed = np.insert(series.observed, places, False, axis=0)
    return np.insert(series.values, places, series.values[places], axis=0), observed


def _observed_targets(series: Series) -> list[Floats]:
    """Return each target's observed values, or its stand-ins if it has none."""
    columns = zip(series.values.T[: series.schema.targets], series.observed.T, strict=False)
    return [values[observed] if observed.any() else values for values, observed in columns]
