"""The forecasts of many series, the same whether they came from a model in this process or from a server."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from html import escape
from itertools import chain, islice
from os import PathLike
from typing import Any

from rbfcast.core.collector import paused_gc
from rbfcast.core.errors import InputError, counted, listed, quoted
from rbfcast.core.keys import keys_of
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.forecasting.forecast import Forecast, Summary, save_scenes
from rbfcast.forecasting.presentation.chart import PlotData, PlotHistory, draw
from rbfcast.forecasting.presentation.handover import Line, Sheet, handover_sheets
from rbfcast.forecasting.presentation.result_table import ResultTable, key_columns
from rbfcast.reading.ids import id_text

_DRAWN = 8  # series


@dataclass(frozen=True, eq=False, repr=False)
class PanelForecast:
    """The steps ahead of each series. `forecast[id]` is one `Forecast`.

    Attributes:
        items: Each forecast by its id, in the table's order.
        failed: Why each other series has none, as a `code` and a `message`.
        key_names: The names of the id columns, or with `by` those that it names.
        grand_total: The id of the sum of all series, if `by` asks for that.

    Example:
        >>> import rbfcast
        >>> table = {"unique_id": ["a"] * 12 + ["b"] * 12 + ["c"], "y": [2] * 12 + [5] * 12 + [None]}
        >>> forecast = rbfcast.fit(table).predict(1)
        >>> print(forecast.to_frame().round(3), list(forecast.failed))
          id  step  forecast
        0  a     1       2.0
        1  b     1       5.0 ['c']
    """

    horizon: int
    items: dict[str, Forecast]
    failed: dict[str, Notice]
    key_names: tuple[str, ...] = ()
    grand_total: str | None = None
    summary: Summary = tuple  # called only for a workbook
    as_means: "Callable[[], PanelForecast] | None" = None  # as for a `Forecast`

    @classmethod
    def from_dict(
        cls, fields: dict[str, Any], backdrops: Callable[[str], Sequence[PlotHistory]] = lambda _: ()
    ) -> "PanelForecast":
        def read(item: dict[str, Any]) -> Forecast:
            return Forecast.from_dict(item, lambda: backdrops(item["id"]))

        failed = {failure["id"]: Notice(**failure["error"]) for failure in fields["failed"]}
        key_names = tuple(fields["items"][0].get("keys", ())) if fields["items"] else ()
        grand_total = next((item["id"] for item in fields["items"] if item.get("keys") == {}), None)
        items = {item["id"]: read(item) for item in fields["items"]}
        return cls(fields["horizon"], items, failed, key_names, grand_total)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"as_means": None}  # a closure, which cannot be pickled

    def keys_of(self, id: object) -> dict[str, str]:
        """Return a series' value in each id column. The grand total has none."""
        return self._keys(id_text(id))

    def _keys(self, id: str) -> dict[str, str]:
        return {} if id == self.grand_total else keys_of(id, self.key_names)

    def __getitem__(self, id: object) -> Forecast:
        if (name := id_text(id)) not in self.items and (error := self.failed.get(name)):
            raise InputError(f"series {quoted(name)}: {error.message}", error.code)
        return self.items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __contains__(self, id: object) -> bool:
        return id_text(id) in self.items

    def __repr__(self) -> str:
        table = self.to_frame().to_string(max_rows=12, index=False)
        return "\n".join([table, *(f"Warning: {warning.message}" for warning in self.warnings)])

    def _repr_html_(self) -> str:
        warnings = "".join(f"<p>Warning: {escape(warning.message)}</p>" for warning in self.warnings)
        return self.to_frame().to_html(max_rows=12, index=False) + warnings

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """A warning for each code of failure or warning, which names the first series that has it."""
        pairs = [*self.failed.items(), *((id, notice) for id, item in self.items.items() for notice in item.warnings)]
        counts = Counter(notice.code for _, notice in pairs)
        first_by_code = dict[str, Notice]()
        for id, notice in pairs:
            others = f" (and {counted(counts[notice.code] - 1, 'other')})" if counts[notice.code] > 1 else ""
            verb = " has no forecast" if id in self.failed else ""
            message = f"Series {listed([id])}{others}{verb}: {notice.message}"
            first_by_code.setdefault(notice.code, Notice(notice.code, message))
        return tuple(first_by_code.values())

    @paused_gc()
    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `/predict`'s JSON answer."""
        items = [{"id": id, "keys": self._keys(id), **item.to_dict()} for id, item in self.items.items()]
        for item in items:
            del item["horizon"]
        failed = [{"id": id, "error": asdict(error)} for id, error in self.failed.items()]
        return {"horizon": self.horizon, "items": items, "failed": failed}

    def table(self) -> ResultTable:
        """Return the long table with its warnings and failures, ready to be written in any format."""
        items = enumerate(self.items.values())
        warnings = {number * self.horizon: item.warnings for number, item in items if item.warnings}
        return ResultTable(self._columns(), warnings, self.failed, list(self._key_columns().values()), self._sheets)

    def to_csv(self) -> str:
        """Return the long table as CSV. An id that a spreadsheet would take for a formula gets an apostrophe.

        A column `warnings` has a series' warnings in its first row, and a column `failed` lists the series that have no
        rows. Each is there only if it has something to say.
        """
        return self.table().to_csv()

    def to_xlsx(self) -> bytes:
        """Return that table as an Excel workbook, with sheets by period, totals, accuracy, warnings and failures."""
        return self.table().to_xlsx()

    def to_frame(self) -> "pd.DataFrame":
        """A long table, with a row for each series and step. Times with offsets are in UTC.

        Its `attrs` has the `warnings`, and the series that `failed`.
        """
        return self.table().to_frame()

    def plot(self) -> Any:
        """A plotly figure of the first eight series."""
        return draw(self._plot_data())

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Write that figure to a file, as `Forecast.save_plot` does."""
        save_scenes(self._plot_data(), path)

    def _plot_data(self) -> list[PlotData]:
        return [replace(item.scenes()[0], name=id) for id, item in islice(self.items.items(), _DRAWN)]

    @paused_gc()
    def _columns(self) -> dict[str, list[Any]]:
        tables = [item.columns() for item in self.items.values()]
        blank = [None] * self.horizon
        names = dict.fromkeys(chain.from_iterable(tables))
        labels = [self._labels(id) for id in self.items]
        keys = {name: [row[name] for row in labels for _ in blank] for name in ("id", *self._key_columns().values())}
        columns = {name: [*chain.from_iterable(table.get(name, blank) for table in tables)] for name in names}
        return keys | columns

    def _key_columns(self) -> dict[str, str]:
        """Return the heading of each id column. A lone one is the id itself."""
        return key_columns(self.key_names) if len(self.key_names) > 1 else {}

    def _labels(self, id: str) -> dict[str, str | None]:
        keys = self._keys(id)
        return {"id": id, **{heading: keys.get(name) for name, heading in self._key_columns().items()}}

    def _sheets(self) -> dict[str, Sheet]:
        as_means = self.as_means or (lambda: self)
        key_columns = list(self._key_columns().values())
        return handover_sheets(self._lines(), lambda: as_means()._lines(), self.summary(), key_columns)

    def _lines(self) -> list[Line]:
        has_parts = len(self.items) > 1
        return [
            line
            for id, item in self.items.items()
            for line in item.lines(self._labels(id), has_parts and id == self.grand_total)
        ]
