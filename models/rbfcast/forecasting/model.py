"""The fitted model that users hold."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Unpack

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.core.options import (
    MAX_HORIZON,
    FitOptions,
    Limits,
    check_answer_size,
    checked_horizon,
    checked_levels,
    checked_paths,
    stored_options,
)
from rbfcast.core.options.questions import NO_QUESTIONS, QuestionKeywords, Questions
from rbfcast.core.reports.dynamics import DynamicsReport
from rbfcast.core.reports.fit import InputReport, Report
from rbfcast.core.reports.live_accuracy import USUAL_LEVELS, LiveAccuracy
from rbfcast.core.reports.monitoring import Anomalies, Observed
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.forecasting.archive import Archive
from rbfcast.forecasting.fitted import FittedModel, held_rows
from rbfcast.forecasting.forecast import Forecast, Interval, Target, timestamps_after
from rbfcast.forecasting.forecast_result import ForecastResult
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.live_accuracy import live_accuracy
from rbfcast.forecasting.new_history import check_last_run, check_units, read_history
from rbfcast.forecasting.persistence.files import write
from rbfcast.forecasting.presentation.chart import plot_histories
from rbfcast.forecasting.presentation.networks import exported_networks
from rbfcast.forecasting.presentation.summary import SummaryMixin, live_summary, summarize
from rbfcast.forecasting.questions.answers import Answerer
from rbfcast.forecasting.questions.periods import Periods
from rbfcast.forecasting.study.invariants import dynamics_report
from rbfcast.forecasting.study.smoothing import smoothed
from rbfcast.forecasting.warnings import forecast_warnings, missing_paths
from rbfcast.monitoring.anomalies.listing import anomalies_of, checked_range, scored_from
from rbfcast.monitoring.continued import continued
from rbfcast.monitoring.monitor import Monitor
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.erasing import first_erased
from rbfcast.monitoring.refit_backoff import RefitBackoff
from rbfcast.monitoring.rows import Rows
from rbfcast.monitoring.state import MonitorState
from rbfcast.monitoring.taking_back import cut
from rbfcast.monitoring.updating import answer, initial_state, place_of, update_state, wants_refit
from rbfcast.reading.observations import read_observations, read_start
from rbfcast.reading.plans import check_equal_lengths, read_plan

_REPORT_BYTES = 600_000  # with a kept forecast
_WATCHED = 18  # times its history, once it watches a feed
_MOST_KEPT = 1000  # values in that, each with its quantiles


class Model(SummaryMixin):
    """Networks that continue a series, with the evidence of how well they do. `fit` and `load` make one.

    Example:
        >>> import rbfcast
        >>> model = rbfcast.fit([1, 5, 2, 8] * 20)
        >>> model.input["points"], model.report["seasons"]
        (80, [4])
    """

    def __init__(
        self, fitted: FittedModel, monitor: Monitor | None = None, last_update: Observed | None = None
    ) -> None:
        self.fitted, self._monitor = fitted, monitor
        self.last_update = last_update
        """What was said of the readings, if `update` made this model."""
        self._kept: ForecastResult | None = None  # the longest from the end of the training series

    @classmethod
    def trained_on(cls, series: Series, options: FitOptions, progress: Callable[[float, str], None] | None) -> "Model":
        """Return a model of a series that has been read, which keeps all of it for a refit."""
        from rbfcast.forecasting.training import train  # slow to import, and a loaded model seldom needs it

        fitted = train(series, options, progress)
        return cls(replace(fitted, archive=Archive(series)) if len(series) > len(fitted.history) else fitted)

    @cached_property
    def monitor(self) -> Monitor:
        """The stage that follows its feed."""
        return self._monitor or self.fitted.monitor()

    @property
    def input(self) -> InputReport:
        """What was read, and how it was repaired."""
        return self.fitted.input

    @property
    def report(self) -> Report:
        """What was chosen, and how it did in the backtest."""
        return self.fitted.report

    @property
    def schema(self) -> Schema:
        """Its variables, and how they were read."""
        return self.fitted.history.schema

    @property
    def horizon(self) -> int:
        """How many steps `predict` gives unless it is told."""
        return self.fitted.horizon

    @property
    def networks(self) -> list[ExportedNetwork]:
        """Each network's centers, widths, weights, state and scaling as plain lists, with the formula of its output.

        Example:
            >>> import rbfcast
            >>> (network,) = rbfcast.fit([1, 5, 2, 8] * 20, method="kmeans", dimension=2, delay=1, centers=4).networks
            >>> network["basis"], [entry["lag"] for entry in network["state"]]
            ('gaussian', [1, 2])
        """
        return exported_networks(self.fitted.forecaster, self.fitted.history.schema)

    @property
    def nbytes(self) -> int:
        """About how much memory the model holds."""
        fitted = self.fitted
        arrays = [fitted.history.values, fitted.window_forecasts]
        arrays += [] if fitted.history.future is None else [fitted.history.future]
        held = sum(part.nbytes for part in (fitted.forecaster, fitted.intervals)) + sum(
            array.nbytes for array in arrays
        )
        held += fitted.archive.nbytes if fitted.archive else 0
        return held + _WATCHED * fitted.history.values.nbytes + _REPORT_BYTES

    def summary(self) -> list[tuple[str, str]]:
        """What was read and chosen, and how far to trust it, as pairs of a topic and a sentence."""
        monitor_state = self.fitted.monitor_state
        return summarize(self.input, self.report) + (
            live_summary(self.input, monitor_state.points, monitor_state.stale) if monitor_state else []
        )

    def predict(
        self,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        series: Any = None,
        timestamps: Any = None,
        future: Any = None,
        paths: int = 0,
        **questions: Unpack[QuestionKeywords],
    ) -> Forecast:
        """Forecast from the end of the training series, or from the end of new history without refitting.

        Args:
            horizon: How many steps: by default as many as are planned, or else the fit's. A step is the same
                whatever the horizon.
            level: The coverage of each prediction interval, in percent.
            series: New history, in any form that `fit` takes. It is read as the training series was.
            timestamps: Its times, which must have the model's step.
            future: The inputs of the steps ahead, as `{input: list}`, a DataFrame or a data file. By default, the
                rows at the end of the series that have inputs and no target.
            paths: How many sample paths to give beside the forecast. The first is the free run with no shocks.
            **questions: `point` is `median` or `mean`. `quantile` adds `quantiles`. `total` sums each so many steps,
                or each whole `week`, `month`, `quarter` or `year`. `above` and `below` add `crossing`. `explain` adds
                `components`. With `hold_inputs`, an input keeps its last value where its plan ends.

        Raises:
            InputError: The history or the future is too short, lacks a variable or is in other units, or an argument
                is out of range.

        Example:
            >>> import rbfcast
            >>> model = rbfcast.fit([1, 5, 2, 8] * 20)
            >>> model.predict(3, series=[2, 8, 1, 5] * 20).forecast.round(3).tolist()
            [2.0, 8.0, 1.0]
        """
        return self.predict_within(
            Limits(), horizon, level, series, timestamps, future, paths, Questions.of(**questions)
        )

    def predict_within(
        self,
        limits: Limits,
        horizon: int | None,
        level: float | Iterable[float] | None,
        series: Any,
        timestamps: Any,
        future: Any,
        paths: int,
        questions: Questions = NO_QUESTIONS,
    ) -> Forecast:
        """`predict` for a server, whose limits are its own."""
        fitted, levels, schema = self.fitted, checked_levels(level), self.fitted.history.schema
        if questions.by:
            questions.check_keys(None)
        is_new = series is not None or timestamps is not None
        if is_new:
            history = series if isinstance(series, Series) else read_history(fitted, series, timestamps, limits)
        else:
            history = fitted.latest
        future_inputs = FutureInputs.of(history, None if future is None else read_plan(schema, future, limits), is_new)
        if questions.hold_inputs:
            future_inputs = replace(future_inputs, holds=True)
        is_usual = not is_new and future is None
        if horizon is None:
            check_equal_lengths(future)
            horizon = self.horizon if is_usual else min(future_inputs.planned, limits.horizon) or self.horizon
            if questions.total:
                horizon = Periods.of(questions.total, future_inputs.history, horizon, is_default=True).horizon
                checked_horizon(horizon, limits.horizon)
        else:
            horizon = checked_horizon(horizon, limits.horizon)
        count = checked_paths(paths)
        check_answer_size(horizon, schema.targets, len(levels), count)
        if questions:
            questions.check_size(horizon, schema.targets, len(schema.inputs))
            forecast = self._answer(future_inputs, horizon, levels, count, questions)
        else:
            forecast = self.predict_checked(future_inputs, horizon, levels, count, is_usual)
        if means := questions.for_means():
            forecast = replace(forecast, as_means=partial(self._answer, future_inputs, horizon, [], 0, means))
        return forecast

    def _answer(
        self, future_inputs: FutureInputs, horizon: int, levels: list[float], count: int, questions: Questions
    ) -> Forecast:
        """Return the forecast with the answers to its questions."""
        periods = Periods.of(questions.total, future_inputs.history, horizon)
        answerer = Answerer(questions, periods, levels, count, targets=self.schema.targets)
        if questions.has_sums:  # They have intervals and paths of their own.
            levels, count = [], 0
        forecast = self.predict_checked(future_inputs, answerer.steps, levels, count, questions=questions)
        return replace(answerer.answer(forecast), summary=self.summary)

    def predict_checked(
        self,
        future_inputs: FutureInputs,
        horizon: int,
        levels: list[float],
        count: int,
        is_usual: bool = False,
        questions: Questions = NO_QUESTIONS,
    ) -> Forecast:
        """`predict`, once its arguments are checked. The usual one is from the model's own end, under its own plan.

        It answers no `questions`, but gives its targets what an `Answerer` needs for them.
        """
        fitted, schema, (inputs, notices) = self.fitted, self.schema, future_inputs.inputs(horizon)
        check_units(fitted, inputs, "future")
        check_last_run(fitted, future_inputs.history)
        history, run = future_inputs.history, self._kept
        if not (is_usual and run and (run.horizon == horizon if count else run.horizon >= horizon)):
            run = ForecastResult.of(fitted, history, inputs)
            if is_usual and len(inputs) * schema.targets <= _MOST_KEPT:
                self._kept = run

        sides = list(zip(levels, *run.sides(levels), strict=True)) if levels else []
        samples = run.paths(count)[:, :horizon] if count else None
        targets = tuple(
            Target(
                variable.name,
                run.forecast[:horizon, n].copy(),
                tuple(Interval(level, lower[:horizon, n], upper[:horizon, n]) for level, lower, upper in sides),
                None if samples is None else samples[..., n],
            )
            for n, variable in enumerate(schema.variables[: schema.targets])
        )
        if questions:
            components = run.components() if questions.explain else [{}] * len(targets)
            details = zip(targets, run.distributions(questions.needs_draws), components, strict=True)
            targets = tuple(replace(target, distribution=each, components=parts) for target, each, parts in details)
        return Forecast(
            targets[0].forecast,
            timestamps_after(history, horizon),
            targets[0].intervals,
            (*forecast_warnings(run, horizon, inputs), *notices, *missing_paths(count, targets[0].paths)),
            lambda: plot_histories(history, self.report),
            targets if len(targets) > 1 else (),
            targets[0].paths,
            components=targets[0].components,
            distribution=targets[0].distribution,
            summary=self.summary,
        )

    def update(self, series: Any, timestamps: Any = None) -> "Model":
        """A new model that has taken these readings, and forecasts from the last of them. This one stays as it is.

        Its `last_update` has what was expected of each reading, its score, the anomalies, the warnings, and whether
        the model is stale. With the option `auto_refit`, a stale one is fitted again before it is returned.

        Args:
            series: One reading or many, in any form that `fit` takes. None is a gap.
            timestamps: Their times, by which a late reading fills its gap and a changed one corrects the old. Readings
                without any follow the last.

        Raises:
            InputError: A reading cannot be used, and so none is taken.

        Example:
            >>> import rbfcast
            >>> model = rbfcast.fit([1, 5, 2, 8] * 20).update([1, 5, 70, 8])
            >>> model.last_update["anomalies"][0]["start"], model.predict(2).forecast.round(2).tolist()
            (82, [1.0, 5.0])
        """
        monitor, limits = self.monitor, Limits()
        readings = read_observations(monitor.schema, series, timestamps, limits)
        model = self.taking(place_of(monitor, self.monitor_state).batch(readings, limits))
        state = model.monitor_state

        def with_wait(result: Model, wait: int) -> Model:
            return result._with(replace(result.monitor_state, wait=wait), model.last_update)

        backoff = RefitBackoff(state.points - self.fitted.history.end, state.wait)
        return backoff.refit_if_due(model, wants_refit(monitor, state), self.fitted.options, with_wait)

    def taking(self, batch: ReadingBatch) -> "Model":
        """`update`, for readings that have their positions, and with no refit."""
        change = update_state(self.monitor, self.monitor_state, batch)
        observed = answer(self.monitor, change.state, batch, change.events, change.merged)
        if passed_over := int((batch.positions < self.monitor_state.rows.start).sum()):
            message = f"Left out {counted(passed_over, 'reading')} from before the rows that this model holds."
            observed["warnings"].append({"code": "too_old", "message": message})
        return self._with(change.state, observed)

    def take_back(self, start: Any) -> "Model":
        """A new model without the observations from a position, or a time, on. This one stays as it is.

        Values before `start` that were corrected stay corrected, and inputs stay as the plan.

        Raises:
            InputError: `start` lies in the training series.

        Example:
            >>> import rbfcast
            >>> model = rbfcast.fit([1, 5, 2, 8] * 20).update([1, 5, 70, 8]).take_back(82)
            >>> model.predict(2).forecast.round(2).tolist()
            [2.0, 8.0]
        """
        opening = initial_state(self.monitor)
        position = first_erased(place_of(self.monitor, self.monitor_state), read_start(start), opening.points)
        return self._with(cut(self.monitor, self.monitor_state, opening, position)[0], None)

    def anomalies(self, start: int = 0, end: int | None = None, *, scores: bool = False) -> Anomalies:
        """The events among the positions from `start` up to `end`, of the latest rows, which the model holds.

        Those are up to 10,000; `rbfcast.anomalies` goes through a series of any length.
        """
        monitor_state = self.monitor_state
        held = max(scored_from(self.monitor, monitor_state), monitor_state.first)
        start, end = checked_range(monitor_state.points, start, end)
        parts = [monitor_state.rows.between(held, monitor_state.points)]
        return anomalies_of(self.monitor, monitor_state, parts, min(max(start, held), end), end, scores)

    def live_accuracy(
        self, level: float | Iterable[float] = USUAL_LEVELS, *, window: int | None = None
    ) -> LiveAccuracy:
        """The one-step errors and the intervals' coverage on the observations, beside the backtest's and naive's.

        They are given for all that the model holds, which are the latest 10,000 at most, and for each period.

        Args:
            level: The percent that each interval should hold.
            window: The steps in a period. By default there are up to about 30 periods.

        Example:
            >>> import rbfcast
            >>> accuracy = rbfcast.fit([1, 5, 2, 8] * 20).update([1, 5, 2, 12]).live_accuracy()
            >>> accuracy["live"]["readings"], round(accuracy["live"]["mae"], 2)
            (4, 1.0)
        """
        return live_accuracy(self.fitted, level, window)

    def refit(self, progress: Callable[[float, str], None] | None = None) -> "Model":
        """A new fit with the same options, on the series and its observations. Positions stay as they are."""
        state = self.monitor_state
        archive = self.fitted.archive or Archive()
        training = archive.training or self.fitted.history
        parts = archive.followed_by(state.rows, training)
        earliest = parts[0].start if parts[0].start > training.end else training.start
        within_limit = state.points - Limits().points
        series = continued(training, parts, state, max(earliest, within_limit)).with_joins(training.joins)
        if earliest > max(within_limit, 0):
            message = (
                f"Left out the oldest {counted(series.start, 'value')}, which this model does not have, as it came "
                "from a server or an earlier release. To learn from them, refit it there, or fit the whole series."
            )
            others = (repair for repair in series.repairs if repair.code != "oldest_dropped")
            series = replace(series, repairs=(Notice("oldest_dropped", message), *others))
        return Model.trained_on(series, stored_options(self.fitted.options), progress)

    def smoothed(self, start: int | None = None, end: int | None = None) -> Floats:
        """The estimate of each value without its noise, gaps included, at the positions from `start` up to `end`.

        By default those are all that the model holds, which are the latest 10,000 at most. With several targets the
        shape is (rows, targets).

        Raises:
            InputError: The model no longer holds the row at `start`.

        Example:
            >>> import rbfcast
            >>> rbfcast.fit([1, 5, 2, 8] * 10 + [1, None, 2, 8] + [1, 5, 2, 8] * 10).smoothed(40, 44).round(1).tolist()
            [1.0, 5.0, 2.0, 8.0]
        """
        trained = self.fitted.history
        series = self._continued(trained.start) if self.fitted.monitor_state else trained
        start, end = checked_range(series.end, series.start if start is None else start, end)
        if start < series.start:
            raise InputError(f"start is {start:,}; the model holds the rows from {series.start:,} on", "invalid_option")
        estimates = smoothed(self.fitted, series, start, end)
        return estimates if self.schema.targets > 1 else estimates[:, 0]

    def dynamics(self) -> DynamicsReport:
        """The Lyapunov spectrum, the Kaplan-Yorke dimension, and a surrogate test of nonlinearity.

        They are worked out at each call, from the training series. What the model cannot support is None.

        Example:
            >>> import rbfcast
            >>> rbfcast.fit([3.5] * 30).dynamics()["lyapunov_spectrum"] is None
            True
        """
        return dynamics_report(self.fitted)

    def _continued(self, start: int) -> Series:
        """Return the series with its observations from `start` on, or from where the model holds all of them."""
        state = self.monitor_state
        trained = self.fitted.history
        if state.rows.start > trained.end:
            start = state.rows.start
        return continued(trained, [state.rows], state, start).with_joins(trained.joins)

    @cached_property
    def monitor_state(self) -> MonitorState:
        """What it remembers of its feed."""
        return self.fitted.monitor_state or initial_state(self.monitor)

    def _with(self, monitor_state: MonitorState, observed: Observed | None) -> "Model":
        held = max(held_rows(self.fitted.history), 2 * self.monitor.one_step_filter.context)
        # A gap does not count, or one mistimed reading would push out all that came before it.
        real = np.flatnonzero(~np.isnan(monitor_state.rows.sent[:, 0]))
        start = monitor_state.rows.start + int(real[-held]) if len(real) >= held else monitor_state.rows.start
        start = max(min(start, monitor_state.read - held), monitor_state.points - MAX_HORIZON - held)
        rows = Rows.gathered(
            self.monitor.schema, max(start, monitor_state.rows.start), monitor_state.rows.end, [monitor_state.rows]
        )
        archive = self.fitted.archive
        if rows.start > monitor_state.rows.start:
            archive = (archive or Archive()).with_rows(monitor_state.rows.between(0, rows.start))
        monitor_state = replace(monitor_state, rows=rows, first=max(monitor_state.first, rows.start))
        return Model(replace(self.fitted, monitor_state=monitor_state, archive=archive), self.monitor, observed)

    def read_history(self, series: Any, timestamps: Any = None, limits: Limits | None = None) -> Series:
        """Read new history as the training series was read, and check that the model can continue it."""
        return read_history(self.fitted, series, timestamps, limits or Limits())

    def save(self, path: str | PathLike[str]) -> None:
        """Write a joblib file of plain data, which `load` opens in this release and every later one.

        It is written beside the target and renamed, so an interrupted save leaves the old file whole.
        """
        write(self.fitted, path)
