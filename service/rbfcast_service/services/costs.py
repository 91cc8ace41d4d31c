"""Guesses at the memory that a request's work will take. They choose its lane, and the pool corrects a low one."""

from rbfcast.core.options import MAX_HORIZON, Limits
from rbfcast.core.options.backtesting import USUAL_WINDOWS
from rbfcast.core.options.limits import MAX_ANSWER, MAX_DRAWN_STEPS, MAX_PANEL_READINGS
from rbfcast_service.compute.pool import LIGHT
from rbfcast_service.schemas.feed import Feed
from rbfcast_service.schemas.models import ModelRecord, PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery
from rbfcast_service.schemas.panels import PAGE_VALUES, ItemsQuery

# Measured on CSV files, where each row and each cell becomes an object.
_BYTES_PER_BYTE_READ = 12
_BYTES_PER_ROW_READ = 330
_BYTES_PER_COMMA_READ = 80
_SAMPLE_BYTES = 64 * 2**10
_BYTES_PER_VALUE_WRITTEN = 200
_BYTES_PER_STEP_OF_QUANTILES = 1500
_COMPUTED_PER_WRITTEN = 10  # values that are only unpacked or computed, in the memory of one that is written
_ROLLED_COPIES = 5  # of every column's steps, as a forecast passes through the model's parts
_VALUES_PER_SERIES, _BYTES_PER_OWN_MODEL = 40, 4 * 2**20  # of a panel
_BYTES_PER_FED_SERIES = 32 * 2**10  # its pages, as a first reading writes them
OF_STUDY = 64 * 2**20  # to smooth a series or to find its invariants, which is never light work
_BYTES_PER_BLOCK, _BYTES_PER_DRAWN_STEP = 64 * 2**20, 40_000  # of the draws that answer questions
_USUAL_COMPONENTS = 4  # beside the inputs
_WORKBOOK_COPIES = 2  # of the forecast, on other sheets
_PACKING = 10
_PACKED_MARKS = (b"PK\x03\x04", b"\x1f\x8b\x08", b"1AY&SY", b"\xfd7zXZ", b"PAR1")  # zip, gzip, bzip2, xz, Parquet

_LIGHT_BODY_BYTES = 128 * 2**10
_LIGHT_READINGS_BYTES, _BYTES_PER_READING = 8 * 2**10, 10
_LIGHT_VALUES = 10_000
_LIGHT_STEPS = 1000
_LIGHT_SERIES = 100
_BYTES_PER_PANEL_READING = 20
_LONGEST_CHOSEN_HORIZON = 100


def of_reading(body: bytes) -> int:
    sample = body[:_SAMPLE_BYTES]
    size = len(body) * (_PACKING if any(mark in sample for mark in _PACKED_MARKS) else 1)
    if size <= _LIGHT_BODY_BYTES:
        return LIGHT
    objects = sample.count(b"\n") * _BYTES_PER_ROW_READ + sample.count(b",") * _BYTES_PER_COMMA_READ
    return size * _BYTES_PER_BYTE_READ + objects * size // len(sample)


def of_forecast(record: ModelRecord, query: PredictQuery, history: bytes | None, as_workbook: bool = False) -> int:
    targets, columns = _widths(record)
    steps: int = query.horizon or record.options.get("horizon") or record.input.get("future") or _LONGEST_CHOSEN_HORIZON
    if query.horizon is None and history and columns > targets:  # as many as the body plans
        steps = max(steps, min(history.count(b","), MAX_HORIZON))
    written = targets + (targets > 1)  # the first of several targets is written twice
    if query.horizon is None and query.questions.has_calendar_total:  # as many as reach a whole period
        steps = max(steps, MAX_DRAWN_STEPS)
    steps = max(steps, query.questions.least_horizon)
    paths = (1 + 2 * len(query.level) + query.paths + len(query.quantile)) * written
    if query.explain:
        paths += (columns + _USUAL_COMPONENTS) * written
    if as_workbook:
        paths += _WORKBOOK_COPIES * written
    drawing = 0
    if query.questions.needs_draws or query.explain:
        drawing = _BYTES_PER_BLOCK + min(steps, MAX_DRAWN_STEPS) * _BYTES_PER_DRAWN_STEP * targets
    values = steps * (2 + paths + (columns - 1) * _ROLLED_COPIES // _COMPUTED_PER_WRITTEN)
    if record.is_panel:
        series = len(query.id) or record.input["series"]
        values = min(values * series, MAX_ANSWER) + series * _VALUES_PER_SERIES
        if series <= _LIGHT_SERIES and values <= _LIGHT_VALUES and not as_workbook:
            return of_reading(history or b"")
        return of_some_series(record, series) + values * _BYTES_PER_VALUE_WRITTEN + drawing + of_reading(history or b"")
    light = steps <= _LIGHT_STEPS and values <= _LIGHT_VALUES and not as_workbook
    writing = LIGHT if light else values * _BYTES_PER_VALUE_WRITTEN + steps * _BYTES_PER_STEP_OF_QUANTILES
    return writing + drawing + of_reading(history or b"")


def of_observations(record: ModelRecord, body: bytes) -> int:
    if len(body) <= _LIGHT_READINGS_BYTES:
        return LIGHT
    cost = of_reading(body) + of_rows(record, len(body) // _BYTES_PER_READING)
    if record.is_panel:
        series = min(len(body) // _BYTES_PER_PANEL_READING, record.input["series"], MAX_PANEL_READINGS)
        cost += series * _BYTES_PER_FED_SERIES
    return cost


def of_some_series(record: ModelRecord, count: int) -> int:
    """Return the estimated bytes to open so many of a panel's series."""
    if count <= _LIGHT_SERIES:
        return LIGHT
    own = min(record.report["panel"]["own"], count) if record.report else 0
    rows = record.live.points if record.live else record.input["points"]
    rows = rows * min(count, record.input["series"]) // record.input["series"]
    return of_rows(record, rows // 2 + count * _VALUES_PER_SERIES) + own * _BYTES_PER_OWN_MODEL


def of_items(record: ModelRecord, query: ItemsQuery) -> int:
    """Return the estimated bytes to list a page of a panel's series."""
    return of_some_series(record, query.limit) + (_of_writing(PAGE_VALUES) if query.history else 0)


def of_rows(record: ModelRecord, rows: int) -> int:
    """Of a feed. They are never light."""
    return (max(rows, 0) + _LIGHT_VALUES) * _widths(record)[1] * _BYTES_PER_VALUE_WRITTEN


def of_feed(record: ModelRecord, rows: int, item: str | None) -> int:
    """Return the estimated bytes to work on so many rows of a feed; of a panel, on one series or on all."""
    if record.is_panel:
        return LIGHT if item is not None else of_rows(record, 0) + of_some_series(record, record.input["series"])
    return of_rows(record, rows)


def of_anomalies(record: ModelRecord, feed: Feed | None, query: AnomaliesQuery, limits: Limits) -> int:
    points = feed.points if feed else record.input["points"]
    scores = min(query.end or points, points) - (query.start or 0) if query.scores else 0
    return of_feed(record, record.input["points"] + min(max(scores, 0), limits.points), query.item)


def of_series(record: ModelRecord, feed: Feed | None, query: SeriesQuery, limits: Limits) -> int:
    if record.is_panel:
        return LIGHT
    stored = record.input.get("points", 0)
    reading = LIGHT
    if feed and feed.journal:
        stored = min(feed.points, limits.points)
        reading = of_rows(record, stored)
    shown = min(stored, query.points or stored) + record.input.get("future", 0)
    return reading + _of_writing((shown + stored // _COMPUTED_PER_WRITTEN) * _widths(record)[1])


def of_networks(record: ModelRecord) -> int:
    if record.is_panel:
        return LIGHT
    columns, networks = _widths(record)[1], record.report["networks"] if record.report else []
    sizes = ((one["centers"], one["dimension"] * columns, one.get("outputs", 1) * columns) for one in networks)
    return _of_writing(sum((units + state) * (state + outputs) for units, state, outputs in sizes))


def of_backtest_table(record: ModelRecord) -> int:
    options = record.options
    steps: int = options.get("horizon") or record.input.get("future") or _LONGEST_CHOSEN_HORIZON
    rows = options.get("windows", USUAL_WINDOWS) * steps * _widths(record)[0] * record.input.get("series", 1)
    return _of_writing(rows * (5 + 2 * len(options.get("level", ()))))


def _of_writing(values: int) -> int:
    return LIGHT if values <= _LIGHT_VALUES else values * _BYTES_PER_VALUE_WRITTEN


def _widths(record: ModelRecord) -> tuple[int, int]:
    """The model's targets, and about how many columns its series has."""
    variables = record.input.get("variables", [])
    columns = sum(len(variable.get("categories", ())) or 1 for variable in variables)
    return sum(variable["role"] == "target" for variable in variables) or 1, columns or 1
