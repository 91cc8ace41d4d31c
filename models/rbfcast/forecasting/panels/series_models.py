"""Each series of a panel as an ordinary `Model`, which is all that forecasts, updates and anomalies deal with.

A series with networks of its own stores its model. That of a pooled series is put together on demand, from its small
`PooledFit` and the parts that the panel shares.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MIN_POINTS
from rbfcast.core.options.questions import NO_QUESTIONS, Questions
from rbfcast.core.reports.fit import Contribution, Report
from rbfcast.core.schema import spans
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.counters import with_summed_spread
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries, PanelShared
from rbfcast.forecasting.panels.global_model import LEAST_VALUES, PooledFit
from rbfcast.forecasting.panels.members import OWN_FIT_FAILED, RESTARTED, first_observation, pooled, set_aside_in
from rbfcast.forecasting.panels.own_backtests import own_backtest_warnings
from rbfcast.learners.composite.calendar_adjusted import with_calendar
from rbfcast.learners.composite.column_subset import all_targets
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.direct.forecaster import DirectForecaster
from rbfcast.learners.forecaster import Forecaster
from rbfcast.monitoring.monitor import Monitor
from rbfcast.preprocessing.calendar.counter import ResettingCounter
from rbfcast.preprocessing.cleaning.history_cleaner import HistoryCleaner
from rbfcast.preprocessing.transforms import Power, Rescale
from rbfcast.uncertainty.draws import RandomStream
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles, ErrorScale
from rbfcast.uncertainty.interval_model import IntervalModel, TargetUncertainty
from rbfcast.uncertainty.quantile_stretch import QuantileStretch

_RECENT = 3  # rows among which an outlier may yet prove to be a new level
_NO_CLEANER = HistoryCleaner()  # Its profile has the outliers, which were found with the inputs' effects taken out.
_NO_WINDOWS = np.empty(0, np.int64), np.empty((0, 0, 0))


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledModel(FittedModel):
    """The model of a pooled series. Its report is the whole panel's, and it is never stored."""

    latest_series: Series  # as it was sent, whatever the monitor rejected
    follower: Callable[[], Forecaster]  # makes the forecaster of its monitor
    fit_end: int  # the position after the rows of the panel's fit. A short series' history has since grown beyond it

    @cached_property
    def latest(self) -> Series:
        return self.latest_series

    @property
    def first_observation(self) -> int:
        return min(self.fit_end, self.history.end)

    def monitor(self) -> Monitor:
        monitor = super().monitor()
        return replace(
            monitor,
            pipeline=replace(monitor.pipeline, forecaster=self.follower()),
            begins=self.history.start,
            first_step_errors=(),
            rejects_outliers=monitor.rejects_outliers and len(self.history) >= MIN_POINTS,
        )


@dataclass(frozen=True, eq=False)
class _FollowingForecaster(DirectForecaster):
    """Follows the feed of a pooled series. Its window may grow beyond the training rows, however few those were."""

    trained_rows: int

    @property
    def least_history(self) -> int:
        """Half of a short series at most, so that the rest shows its usual errors."""
        return min(super().least_history, max(self.trained_rows // 2, LEAST_VALUES))


@dataclass(frozen=True, eq=False)
class SeriesModels:
    panel: FittedPanel
    _monitors: WeakKeyDictionary[PanelSeries, Monitor] = field(default_factory=WeakKeyDictionary)
    _joined: dict[tuple[ErrorProcess, ...], ErrorProcess] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type["SeriesModels"], tuple[FittedPanel]]:
        return SeriesModels, (self.panel,)  # Weak references cannot be pickled.

    def with_model(self, member: PanelSeries) -> PanelSeries:
        """Return the series with a pooled fit, if it is yet to get one."""
        if member.pooled or member.fitted or member.error:
            return member
        return pooled(member, self.panel.shared)

    def monitor(self, member: PanelSeries) -> Monitor:
        """Return the stage that follows a series' feed."""
        if member not in self._monitors:
            self._monitors[member] = self.model(member).monitor
        return self._monitors[member]

    def model(self, member: PanelSeries) -> Model:
        """Return a series' model, whose sample paths are drawn independently of the other series'.

        Raises:
            InputError: The series has none, for the reason that it gives.
        """
        if member.error:
            raise InputError(f"series {quoted(member.id)}: {member.error.message}", member.error.code)
        stream = RandomStream(member.id)
        if member.fitted is None:
            return Model(self._pooled_model(member, stream))
        return Model(replace(member.fitted, intervals=replace(member.fitted.intervals, stream=stream)))

    def forecast(
        self,
        member: PanelSeries,
        future_inputs: FutureInputs,
        horizon: int,
        levels: list[float],
        count: int,
        widening: tuple[float, ...] = (),
        questions: Questions = NO_QUESTIONS,
    ) -> Forecast:
        """Forecast one series with `count` paths. A pooled one's intervals are wider by each target's `widening`."""
        series, fit = member.series, member.pooled
        if series is None or fit is None:
            return self.model(member).predict_checked(future_inputs, horizon, levels, count, questions=questions)
        stream = RandomStream(member.id)
        model = Model(self._pooled_model(member, stream, widening))
        counter = fit.adjustments[0] if fit.adjustments else None
        if not (isinstance(counter, ResettingCounter) and (levels or count or questions)):
            return model.predict_checked(future_inputs, horizon, levels, count, questions=questions)
        shared = self.panel.shared
        increments = counter.adjust_series(series)
        increments_fit = PooledFit.of(increments, member.id, shared.global_models, shared.options, shared.horizon)
        of_increments = Model(self._pooled_model(PanelSeries(member.id, increments, increments_fit), stream, widening))
        forecast = model.predict_checked(future_inputs, horizon, [], 0, questions=questions)
        return with_summed_spread(forecast, of_increments, counter, future_inputs, levels, count)

    def latest(self, member: PanelSeries) -> Series:
        """Return what a series' forecast continues."""
        if member.pooled and member.series:
            return replace(member.series, repairs=()) if member.monitor_state else member.series
        return self.model(member).fitted.latest

    def warnings(self, member: PanelSeries) -> list[Notice]:
        """Return the reasons for doubt that come of being in a panel, beside those that any model gives."""
        series = member.series
        if member.fitted or series is None:
            return []
        found = [repair for repair in series.repairs if repair.code in (OWN_FIT_FAILED, RESTARTED)]
        found += own_backtest_warnings(member)
        if late := [position for position, _ in set_aside_in(member) if position >= series.end - _RECENT]:
            reason = (
                f"The forecast ignores the reading at position {max(late):,}. If it begins a new level, this is wrong."
            )
            found.append(Notice("set_aside", reason))
        return found

    def _pooled_model(self, member: PanelSeries, stream: RandomStream, widening: tuple[float, ...] = ()) -> PooledModel:
        shared, series, fit = self.panel.shared, member.series, member.pooled
        assert series is not None and fit is not None
        history = member.training if member.training and member.monitor_state else series
        uncertainties = []
        for target, (model, profile) in enumerate(zip(shared.global_models, fit.profiles, strict=True)):
            bands = _error_quantiles(model.bands, history.values[:, target])
            whole = fit.whole[target]
            stretch = QuantileStretch(widening[target], widening[target]) if widening else QuantileStretch()
            uncertainties.append(TargetUncertainty(bands, None, None, whole, stretch, profile.intermittent))
        return PooledModel(
            cleaner=_NO_CLEANER,
            forecaster=_forecaster(shared, series, fit, is_following=False),
            follower=partial(_forecaster, shared, history, fit, is_following=True),
            limits=fit.limits,
            intervals=IntervalModel(tuple(uncertainties), self._error_process(series), stream=stream),
            history=history,
            input=self.panel.input,
            set_aside=np.array(set_aside_in(member), np.int64).reshape(-1, 2),
            window_starts=_NO_WINDOWS[0],
            window_forecasts=_NO_WINDOWS[1],
            horizon=shared.horizon,
            report=self._report,
            options=shared.given,
            monitor_state=member.monitor_state,
            latest_series=self.latest(member),
            fit_end=first_observation(member),
        )

    def _error_process(self, series: Series) -> ErrorProcess:
        """Return that of all a series' targets. Series that are alike get the same object, and are drawn together."""
        models = self.panel.shared.global_models
        each = tuple(model.errors.process_of(series.values[:, target]) for target, model in enumerate(models))
        if each not in self._joined:
            self._joined[each] = ErrorProcess.joined(list(each))
        return self._joined[each]

    @cached_property
    def _report(self) -> Report:
        """The panel's, which says too whether each covariate is used."""
        schema, read = self.panel.shared.schema, set[int]()
        for target, model in enumerate(self.panel.shared.global_models):
            read |= {schema.target_first(target)[column] for column in model.network.regressors.columns}
        contributions = [
            Contribution(name=source.name, role="covariate", used=columns.start in read, gain=0)
            for source, columns in spans(schema.sources)
            if source.role == "covariate"
        ]
        return self.panel.report | {"contributions": contributions}


def _forecaster(shared: PanelShared, series: Series, fit: PooledFit, is_following: bool) -> Forecaster:
    """Return the forecaster of a pooled series: that from its end, or the one that follows its feed."""
    forecasters = []
    predicted = series.schema.predicted
    for target, (model, profile) in enumerate(zip(shared.global_models, fit.profiles, strict=True)):
        if is_following:
            direct: Forecaster = _FollowingForecaster(model.network, profile, predicted, profile.rows, len(series))
        else:
            direct = DirectForecaster(model.network, profile, predicted, min(len(series), profile.rows))
        local = fit.members[target] if fit.members else None
        forecasters.append(Ensemble((direct, local)) if local else direct)
    return with_calendar(all_targets(forecasters, series.schema), fit.adjustments)


def _error_quantiles(shared: ErrorQuantiles, values: Floats) -> ErrorQuantiles:
    """Return the panel's error quantiles at one series' mean change. A constant's size stands in for its range."""
    low = float(values.min())
    extent = float(values.max()) - low or abs(low) or 1.0
    mean_change = np.abs(values[1:] - values[:-1]).sum() / len(values)
    scale = ErrorScale(Rescale((low,), (extent,)), Power())
    return ErrorQuantiles(scale, shared.knots, shared.reaches * (mean_change / extent), shared.floor, shared.ceiling)
