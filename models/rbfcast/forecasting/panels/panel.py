"""The model of many series that users hold."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits
from rbfcast.core.options.questions import QuestionKeywords, Questions
from rbfcast.core.reports.dynamics import DynamicsReport
from rbfcast.core.reports.fit import InputReport, Report
from rbfcast.core.reports.live_accuracy import USUAL_LEVELS, LiveAccuracy, PanelLiveAccuracy
from rbfcast.core.reports.monitoring import Anomalies
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.reports.panel import Item, PanelObserved
from rbfcast.core.schema import Schema
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.accuracy import live_accuracy_of
from rbfcast.forecasting.panels.data import FittedPanel
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.panels.forecasting import forecast_panel
from rbfcast.forecasting.panels.index import PanelIndex
from rbfcast.forecasting.panels.members import described
from rbfcast.forecasting.panels.shards import Shards
from rbfcast.forecasting.panels.taking_back import take_back
from rbfcast.forecasting.panels.training import train_panel
from rbfcast.forecasting.panels.updating import read_readings, update_panel
from rbfcast.forecasting.persistence.files import write
from rbfcast.forecasting.presentation.networks import exported_networks
from rbfcast.forecasting.presentation.summary import SummaryMixin, live_summary, summarize
from rbfcast.learners.composite.column_subset import all_targets
from rbfcast.monitoring.refit_backoff import RefitBackoff

_LEAST_BYTES = 100_000


class Panel(SummaryMixin):
    """Many series in one model. `fit` makes one of a long table, with ids in `unique_id` or in `id_column`.

    Example:
        >>> import rbfcast
        >>> table = {"unique_id": ["a", "b"] * 10, "y": [value for step in range(10) for value in (step, 7)]}
        >>> panel = rbfcast.fit(table).update({"unique_id": "b", "y": 7})
        >>> [(item["id"], item["points"]) for item in panel.items()], panel.predict(2)["b"].forecast.round(2).tolist()
        ([('a', 10), ('b', 11)], [7.0, 7.0])
    """

    def __init__(
        self, fitted: FittedPanel, last_update: PanelObserved | None = None, shards: Shards | None = None
    ) -> None:
        self.fitted = fitted
        self.index = PanelIndex(fitted, shards)
        self.last_update = last_update
        """The scores, anomalies and warnings of the readings, if `update` made this model."""

    @property
    def input(self) -> InputReport:
        """What was read, and how it was repaired."""
        return self.fitted.input

    @property
    def report(self) -> Report:
        """The backtest's results, with errors in units of each series' mean change."""
        return self.fitted.report

    @property
    def schema(self) -> Schema:
        return self.fitted.shared.schema

    @property
    def horizon(self) -> int:
        """The default number of steps of `predict`."""
        return self.fitted.shared.horizon

    @property
    def ids(self) -> list[str]:
        """The series' ids: in the table's order, and then those that updates added."""
        return list(self.index.ids)

    @property
    def networks(self) -> list[ExportedNetwork]:
        """The pooled network of each target, as `Model.networks` has them."""
        shared = self.fitted.shared
        return exported_networks(
            all_targets([*map(shared.typical, range(shared.schema.targets))], self.schema), self.schema
        )

    @property
    def nbytes(self) -> int:
        """About how much memory the model holds."""
        return _LEAST_BYTES + sum(map(len, self.fitted.parts)) + 200 * len(self.fitted.ids)

    def summary(self) -> list[tuple[str, str]]:
        state = self.fitted.state
        topics = summarize(self.input, self.report)
        if state.points > self.input["points"]:
            topics += live_summary(self.input, state.points, state.is_stale)
        return topics

    def items(self, search: str | None = None) -> list[Item]:
        """List each series' keys, dates, repairs and error. `search` keeps the ids that contain it, in any case."""
        return [described(member, self.schema.key_names) for member in self.index.members(self.index.matching(search))]

    def own_model(self, id: object) -> Model:
        """Return the `Model` of a series that has networks of its own."""
        if (member := self.index.member(id)).fitted is None:
            raise InputError(f"series {quoted(member.id)} has no networks of its own", "pooled_series")
        return self.index.models.model(member)

    def predict(
        self,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        id: Any = None,
        series: Any = None,
        future: Any = None,
        paths: int = 0,
        **questions: Unpack[QuestionKeywords],
    ) -> PanelForecast:
        """Forecast every series, as `Model.predict` does. Those that cannot be forecast are listed in `failed`.

        Args:
            id: Only this series, or these.
            series: A long table of new history, whose series are forecast instead. They need not be the model's.
            future: A long table of the inputs ahead. It may name new items, which borrow by their keys.
            **questions: As for `Model.predict`. `by` gives the sums by some id columns, or by `all`.
        """
        asked = Questions.of(**questions)
        forecast = forecast_panel(self.index, Limits(), horizon, level, id, series, future, paths, asked)
        return replace(forecast, summary=self.summary)

    def update(self, series: Any) -> "Panel":
        """A new panel that has taken a long table of readings, for any of its series or for new ones.

        Its `last_update` has an item for each of them, as `Model.update` gives.

        Raises:
            InputError: A reading cannot be used, and so none is taken.
        """
        table = read_readings(self.index, series, Limits())
        changes, observed = update_panel(self.index, table, Limits())
        panel = Panel(changes.applied(), observed, self.index.shards)
        state = panel.fitted.state

        def with_wait(result: Panel, wait: int) -> Panel:
            return Panel(replace(result.fitted, state=replace(result.fitted.state, wait=wait)), panel.last_update)

        backoff = RefitBackoff(state.points - self.input["points"], state.wait)
        return backoff.refit_if_due(panel, state.is_stale, self.fitted.shared.given, with_wait)

    def take_back(self, start: Any = None, *, id: Any = None) -> "Panel":
        """A new panel without the observations from a position, or a time, on: of the series `id`, or of all.

        With no `start`, all the observations of that series go, and so does the series if it came with them.
        """
        return Panel(take_back(self.index, start, id)[0].applied(), None, self.index.shards)

    def anomalies(self, start: int = 0, end: int | None = None, *, id: object, scores: bool = False) -> Anomalies:
        """List the anomalies of one series, as `Model.anomalies` does."""
        return self.index.models.model(self.index.member(id)).anomalies(start, end, scores=scores)

    def live_accuracy(
        self, level: float | Iterable[float] = USUAL_LEVELS, *, window: int | None = None, id: object = None
    ) -> LiveAccuracy | PanelLiveAccuracy:
        """Return one series' errors on its observations, as `Model.live_accuracy` does; with no `id`, those of all."""
        return live_accuracy_of(self.index, level, window, id)

    def smoothed(self, start: int | None = None, end: int | None = None, *, id: object) -> Floats:
        """Return one series without its noise, as `Model.smoothed` does."""
        return self.index.models.model(self.index.member(id)).smoothed(start, end)

    def dynamics(self, *, id: object) -> DynamicsReport:
        """Return one series' invariants, as `Model.dynamics` does. A pooled series has only the test."""
        return self.index.models.model(self.index.member(id)).dynamics()

    def refit(self, progress: Callable[[float, str], None] | None = None) -> "Panel":
        """A new fit with the same options, on the series and their observations."""
        return Panel(train_panel(self.index.gathered(), self.fitted.shared.options, progress))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the panel to a file, as `Model.save` does."""
        write(self.fitted, path)
