"""A model on a server."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast
from uuid import uuid4

import numpy as np
import pandas as pd

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import FitError
from rbfcast.core.options import checked_levels
from rbfcast.core.options.questions import QuestionKeywords
from rbfcast.core.reports.dynamics import DynamicsReport
from rbfcast.core.reports.fit import InputReport, Report
from rbfcast.core.reports.live_accuracy import USUAL_LEVELS
from rbfcast.core.reports.monitoring import Anomalies
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.reports.panel import Item
from rbfcast.core.schema import Schema, Source
from rbfcast.forecasting.presentation.summary import SummaryMixin, live_summary, summarize
from rbfcast.reading.ids import id_text
from rbfcast.reading.observations import wrap_scalars
from rbfcast_service.client.connection import Progress
from rbfcast_service.schemas.models import UNFINISHED, Live, ModelRecord

if TYPE_CHECKING:
    from rbfcast_service.client import Client


@dataclass(frozen=True, repr=False)
class RemoteModel(SummaryMixin):
    """A model on the server, as it was when last asked for."""

    client: "Client"
    record: ModelRecord
    last_update: Any = None
    """What was said of the readings, if `update` gave this: an `Observed` or a `PanelObserved`."""

    @property
    def id(self) -> str:
        """The model's id on the server."""
        return self.record.id

    @property
    def input(self) -> InputReport:
        """What was read, and how it was repaired."""
        return self.record.input

    @property
    def points(self) -> int:
        """The length of the series, with its observations."""
        return self.record.live.points if self.record.live else self.input["points"]

    @property
    def report(self) -> Report:
        """What was chosen, and how it did in the backtest. It is empty until the fit has succeeded."""
        return self._whole_report or cast(Report, {})

    @cached_property
    def _whole_report(self) -> Report | None:
        """The record's report. One from a list of models lacks the errors by step, and is fetched again."""
        report = self.record.report
        if report is None or report["backtest"]["mae_by_step"]:
            return report
        return self.client.model(self.id).record.report

    @property
    def networks(self) -> list[ExportedNetwork]:
        """The networks, like `Model.networks`. They are fetched each time."""
        answer = self.client.request("GET", f"/models/{self.id}/networks").json()
        return cast(list[ExportedNetwork], answer["networks"])

    @property
    def schema(self) -> Schema:
        """How its series was read. A model of the first release recorded only the options that it was given."""
        reading = self.input.get("reading", self.record.options)
        sent = self.input.get("variables", [])
        if reading.get("holidays"):  # The last variable is then the holidays, which nobody sends.
            sent = sent[:-1]
        sources = [
            Source(variable["name"], variable["role"], tuple(variable.get("categories", ()))) for variable in sent
        ]
        return Schema.of(sources or [Source(self.input["column"])], reading)

    def summary(self) -> list[tuple[str, str]]:
        """Return the model's state, input and report in plain words, as pairs of topic and text."""
        record = self.record
        failure = [("Error", record.error.message)] if record.error else []
        warnings = [("Warning", warning.message) for warning in record.warnings]
        label = f"{record.id}{f' ({record.name})' if record.name else ''}, {record.status}"
        return [("Model", label), *summarize(record.input, self._whole_report), *self._feed(), *warnings, *failure]

    def _feed(self) -> list[tuple[str, str]]:
        if (live := self.record.live) is None:
            return []
        replaced = f" Its refit {self.record.replaced_by} has taken over." if self.record.replaced_by else ""
        return [(topic, text + replaced) for topic, text in live_summary(self.input, live.points, live.stale)]

    def wait(self, progress: Progress | None = None) -> "RemoteModel":
        """Return the model once its fit has succeeded. Raise `FitError` with the reason if it failed."""
        model = self
        while model.record.status in UNFINISHED:
            if progress is not None:
                progress(model.record.progress.fraction, model.record.progress.stage)
            model = self.client.model(self.id, wait=0.3 if progress else 30)
        if (error := model.record.error) is not None:
            raise FitError(error.message, error.code)
        return model

    def predict(
        self,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        series: Any = None,
        timestamps: Any = None,
        future: Any = None,
        paths: int = 0,
        id: Any = None,
        **questions: Unpack[QuestionKeywords],
    ) -> Any:
        """Forecast on the server, like `Model.predict` or `Panel.predict`."""
        return self.client.predict(
            self.id,
            horizon,
            level,
            series=series,
            timestamps=timestamps,
            future=future,
            paths=paths,
            id=id,
            **questions,
        )

    def items(self, search: str | None = None) -> list[Item]:
        """Return the series whose id has this text, like `Panel.items`."""
        return cast(list[Item], list(self.client.listed(f"/models/{self.id}/items", search=search)))

    def update(self, series: Any, timestamps: Any = None, *, idempotency_key: str | None = None) -> "RemoteModel":
        """Add readings, like `Model.update`, and return the model that took them. The server keeps them."""
        path = f"/models/{self.id}/observations"
        answer = self.client.submit(path, *_with_labels(*wrap_scalars(series, timestamps)), {}, idempotency_key).json()
        record = self.record if (taker := answer.pop("model")) == self.id else self.client.model(taker).record
        live = Live(points=answer["points"], stale=answer["stale"])
        return RemoteModel(self.client, record.model_copy(update={"live": live}), answer)

    def take_back(self, start: Any = None, *, id: object = None) -> "RemoteModel":
        """Remove readings, like `Model.take_back` or `Panel.take_back`.

        The `last_update` of the result has `points` and `removed`.
        """
        given = {"start": None if start is None else str(start), "item": None if id is None else id_text(id)}
        query = {name: value for name, value in given.items() if value is not None}
        answer = self.client.request("DELETE", f"/models/{self.id}/observations", params=query).json()
        return RemoteModel(self.client, self.client.model(answer.pop("model")).record, answer)

    def anomalies(
        self, start: int | None = None, end: int | None = None, *, scores: bool = False, id: object = None
    ) -> Anomalies:
        """Return the anomalies of the whole series, like `Model.anomalies`; of a panel, that with this `id`."""
        given = {"start": start, "end": end, "scores": scores, "item": None if id is None else id_text(id)}
        query = {name: value for name, value in given.items() if value is not None}
        answer = self.client.request("GET", f"/models/{self.id}/anomalies", params=query).json()
        return cast(Anomalies, {name: answer[name] for name in Anomalies.__annotations__})

    def live_accuracy(
        self, level: float | Iterable[float] = USUAL_LEVELS, *, window: int | None = None, id: object = None
    ) -> Any:
        """Return the errors and the coverage on the observations, like `live_accuracy` in the library."""
        levels = checked_levels(level)
        given = {"level": levels, "window": window, "item": None if id is None else id_text(id)}
        query = {name: value for name, value in given.items() if value is not None}
        answer = self.client.request("GET", f"/models/{self.id}/accuracy", params=query).json()
        return {name: value for name, value in answer.items() if name not in ("model", "replaced_by")}

    def smoothed(self, start: int | None = None, end: int | None = None, *, id: object = None) -> Floats:
        """Return the series without its noise, like `Model.smoothed`; of a panel, that with this `id`."""
        given = {"start": start, "end": end, "smoothed": True, "item": None if id is None else id_text(id)}
        query = {name: value for name, value in given.items() if value is not None}
        answer = self.client.request("GET", f"/models/{self.id}/series", params=query).json()
        targets = [variable["smoothed"] for variable in answer.get("variables", ()) if "smoothed" in variable]
        return np.column_stack(targets) if len(targets) > 1 else np.array(answer["smoothed"], float)

    def dynamics(self, *, id: object = None) -> DynamicsReport:
        """Return the system's invariants, like `Model.dynamics`; of a panel, those of the series with this `id`."""
        query = {} if id is None else {"item": id_text(id)}
        answer = self.client.request("GET", f"/models/{self.id}/dynamics", params=query).json()
        return cast(DynamicsReport, {name: answer[name] for name in DynamicsReport.__annotations__})

    def refit(self, progress: Progress | None = None, *, wait: bool = True) -> "RemoteModel":
        """Fit again on the whole series, like `Model.refit`. With `wait=False`, return once it is queued."""
        response = self.client.request("POST", f"/models/{self.id}/refit", headers={"Idempotency-Key": uuid4().hex})
        model = RemoteModel(self.client, ModelRecord.model_validate_json(response.content))
        return model.wait(progress) if wait else model

    def save(self, path: str | PathLike[str]) -> None:
        """Download the joblib file, which `rbfcast.load` opens."""
        Path(path).write_bytes(self.client.request("GET", f"/models/{self.id}/file").content)

    def delete(self) -> None:
        """Stop the fit if it is running, and remove the model."""
        self.client.request("DELETE", f"/models/{self.id}")


def _with_labels(series: Any, timestamps: Any) -> tuple[Any, Any]:
    """Return pandas' objects as a frame, and anything else as it is.

    Plain lists would lose a column's name, and that an index only numbers the rows.
    """
    if isinstance(series, Mapping) and series and all(isinstance(column, pd.Series) for column in series.values()):
        first, *others = series.values()
        if timestamps is None and all(column.index.equals(first.index) for column in others):
            return pd.DataFrame(series), None
    if isinstance(timestamps, pd.Index) and not isinstance(timestamps, pd.DatetimeIndex | pd.PeriodIndex):
        if isinstance(series, Mapping):
            return pd.DataFrame(series).set_axis(timestamps), None
        series, timestamps = pd.Series(series).set_axis(timestamps), None
    if isinstance(series, pd.Series) and timestamps is None:
        return series.to_frame("" if series.name is None else series.name), None
    return series, timestamps
