"""The table and the alarms that `rbfcast watch` prints."""

import csv
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits
from rbfcast.core.reports.monitoring import Observed
from rbfcast.forecasting.presentation.tables import as_text
from rbfcast.reading.long_form import read_long_history
from rbfcast.reading.observations import read_observations
from rbfcast.reading.picking import Readings
from rbfcast.reading.transport import floats_to_json
from rbfcast_service.cli.lines import Lines
from rbfcast_service.cli.terminal import say

if TYPE_CHECKING:
    from rbfcast.forecasting.model import Model
    from rbfcast.forecasting.panels.panel import Panel
    from rbfcast_service.client import RemoteModel

Row = tuple[str | None, list[Any]]  # a series' id, if it is a panel's, and the cells


class Watcher:
    """Prints a row for each reading, of the first target. A panel's rows begin with the series' id.

    A series' last row before a pause in the input has its forecast, so on a live pipe every row does.
    """

    def __init__(self, model: "Model | Panel | RemoteModel", lines: Lines, horizon: int, levels: list[float]) -> None:
        self.refused = 0
        self._model: Any = model
        self._lines, self._horizon, self._levels = lines, horizon, levels
        self._is_panel = "series" in model.input
        self._table = csv.writer(sys.stdout, lineterminator="\n")
        self._announced = dict[str | None, int]()  # the start of each series' latest alarm
        self._stale, self._warned = set[str | None](), set[str]()
        sides = ["forecast", *(f"{side}_{level:g}" for level in levels for side in ("lower", "upper"))]
        self._ahead = [f"{side}_{step}" if horizon > 1 else side for step in range(1, horizon + 1) for side in sides]
        header = ["position", "timestamp", "reading", "expected", "score", "alarm", *self._ahead]
        self._table.writerow(["id", *header] if self._is_panel else header)

    def take(self, lines: list[bytes]) -> None:
        """Give the model these lines, and print their rows."""
        rows = self._rows(lines)
        last_rows = {series_id: number for number, (series_id, _) in enumerate(rows)}
        for number, (series_id, cells) in enumerate(rows):
            ahead = self._forecast(series_id) if last_rows[series_id] == number else [None] * len(self._ahead)
            self._table.writerow([*cells, *ahead] if series_id is None else [as_text(series_id), *cells, *ahead])
        sys.stdout.flush()

    def _rows(self, lines: list[bytes]) -> list[Row]:
        """A line that cannot be used stops no other. Without dates it leaves a gap, so that later ones keep step."""
        try:
            return self._update(self._lines.file(lines))
        except InputError as error:
            if len(lines) > 1:
                return self._rows(lines[: len(lines) // 2]) + self._rows(lines[len(lines) // 2 :])
            say(f"rbfcast: left out the line {quoted(lines[0].decode(errors='replace'))}: {error}")
        self.refused += 1
        if self._model.input["frequency"] is None and not self._is_panel:
            sources = self._model.schema.sources
            gap = {source.name: [None] for source in sources} if len(sources) > 1 else [None]
            self._model = self._model.update(gap)
        return []

    def _update(self, file: bytes) -> list[Row]:
        schema = self._model.schema
        if self._is_panel:
            table = read_long_history(schema, schema.sources, file, "series", Limits())
            sent = [table.readings(number) for number in range(len(table.ids))]
        else:
            sent = [read_observations(schema, file, None, Limits())]
        self._model = self._model.update(file)
        answer = self._model.last_update
        for warning in answer["warnings"]:  # each time if stored values changed, and otherwise once
            if warning["code"] not in self._warned or answer["corrected"] or answer["skipped"]:
                say(f"Warning: {warning['message']}")
            self._warned.add(warning["code"])
        rows = []
        for observed, readings in zip(answer.get("items", [answer]), sent, strict=True):
            self._announce(observed.get("id"), observed)
            rows += [(observed.get("id"), cells) for cells in _cells(observed, readings)]
        return rows

    def _announce(self, series_id: str | None, observed: Observed) -> None:
        """Say a series' new alarms, and that it has gone stale."""
        series = "" if series_id is None else f" in {quoted(series_id)}"
        for event in observed["anomalies"]:
            if event["start"] > self._announced.get(series_id, -1):
                time = f" ({event['timestamp']})" if event["timestamp"] else ""
                say(f"ALARM{series} at position {event['start']}{time}, score {event['score']:.1f}")
                self._announced[series_id] = event["start"]
        if not observed["stale"]:
            self._stale.discard(series_id)
        elif series_id not in self._stale:
            say(f"STALE{series} at position {observed['points'] - 1}: the errors have grown, or the level drifted")
            self._stale.add(series_id)

    def _forecast(self, series_id: str | None) -> list[float | None]:
        with suppress(InputError):  # as where the inputs of the steps ahead are not known
            if series_id is None:
                forecast = self._model.predict(self._horizon, self._levels)
            else:
                forecast = self._model.predict(self._horizon, self._levels, id=series_id)[series_id]
            columns = [forecast.forecast, *(side for band in forecast.intervals for side in (band.lower, band.upper))]
            return [float(column[step]) for step in range(self._horizon) for column in columns]
        return [None] * len(self._ahead)


def _cells(observed: Observed, readings: Readings) -> list[list[Any]]:
    """Return each reading's position, time, value, expected value, score and whether it is part of an alarm."""
    count, stamps = len(observed["positions"]), readings.stamps
    values: list[float | None] = [None] * count
    times: list[str | None] = [None] * count
    if len(readings.values) == count:  # or else they were resampled
        values = floats_to_json(readings.values[:, 0])
        if stamps and stamps.dated:
            times = [text.replace(".000000", "") for text in stamps.texts()]
    rows = []
    for position, time, value, expected, score in zip(
        observed["positions"], times, values, observed["expected"], observed["scores"], strict=True
    ):
        is_alarm = any(event["start"] <= position <= event["end"] for event in observed["anomalies"])
        rows.append([position, time, value, expected, score and round(score, 2), int(is_alarm)])
    return rows
