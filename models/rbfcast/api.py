"""`fit`, `predict` and `anomalies`: the library's entry points for one series and for many."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack, overload

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, parse_options
from rbfcast.core.options.keywords import FitKeywords
from rbfcast.core.options.questions import QuestionKeywords
from rbfcast.core.reports.monitoring import Anomalies
from rbfcast.core.reports.panel import ItemAnomalies, PanelAnomalies
from rbfcast.core.series import Series
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.index import PanelIndex
from rbfcast.forecasting.panels.panel import Panel
from rbfcast.forecasting.panels.training import train_panel
from rbfcast.forecasting.training import train
from rbfcast.monitoring.updating import all_anomalies
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast.reading.run_lists import series_or_runs
from rbfcast.selection.cross_validation import Progress

Values = list[float] | list[float | None] | tuple[float | None, ...] | range
"""What can only be one series."""


@overload
def fit(
    series: Values, *, timestamps: Any = None, progress: Progress | None = None, **options: Unpack[FitKeywords]
) -> Model: ...
@overload
def fit(*, runs: Sequence[Any], progress: Progress | None = None, **options: Unpack[FitKeywords]) -> Model: ...
@overload
def fit(
    series: object, *, timestamps: Any = None, progress: Progress | None = None, **options: Unpack[FitKeywords]
) -> Model | Panel: ...
def fit(
    series: object = None,
    *,
    timestamps: Any = None,
    runs: Sequence[Any] | None = None,
    progress: Progress | None = None,
    **options: Unpack[FitKeywords],
) -> Model | Panel:
    """Read a series, choose networks for it by backtest, and train them.

    Args:
        series: Values, oldest first, as a list, an array or a pandas Series; None and NaN are gaps. Or a DataFrame,
            `{name: list}`, an array of time by variable, or a data file as a path, bytes or an open file.
        timestamps: One for each value, where the series does not bring its own.
        runs: In place of `series`: separate runs of one system, each in any of its forms, which train one model.
        progress: Called with the fraction done and the stage.
        **options: Those of `POST /fit`, such as `horizon`, `column` or `inputs`. What is left out is chosen.

    Returns:
        A `Model` or, of a long table that holds many series, a `Panel`.

    Raises:
        InputError: The series or an option cannot be used. The message gives the cause and the remedy.

    Example:
        >>> import rbfcast
        >>> model = rbfcast.fit([1, 5, 2, 8] * 20, horizon=4)
        >>> model.predict().forecast.round(3).tolist()
        [1.0, 5.0, 2.0, 8.0]
    """
    series, given = series_or_runs(series, timestamps, runs, options)
    fit_options, read_options = parse_options(given)
    sent = read_series_or_panel(series, timestamps, read_options, Limits(), fit_options.horizon)
    if isinstance(sent, Series):
        return Model.trained_on(sent, fit_options, progress)
    return Panel(train_panel(sent, fit_options, progress))


def anomalies(
    series: Any,
    *,
    timestamps: Any = None,
    scores: bool = False,
    progress: Progress | None = None,
    **options: Unpack[FitKeywords],
) -> Anomalies | PanelAnomalies:
    """Fit a series, and find the events in the whole of it that the model cannot explain.

    It takes what `fit` takes, such as `false_alarms`. With `scores`, the answer has one for each position.
    Of a long table, `items` has such an answer with the `id` of each series that could be fitted.

    Example:
        >>> import rbfcast
        >>> values = [1, 5, 2, 8] * 50
        >>> values[121] = 7
        >>> [event["start"] for event in rbfcast.anomalies(values)["anomalies"]]
        [121]
    """
    fit_options, read_options = parse_options(options)
    if read_options.run_column:
        raise InputError("anomalies follows one run; send it alone, and leave out run_column", "invalid_option")
    sent = read_series_or_panel(series, timestamps, read_options, Limits(), fit_options.horizon)
    if isinstance(sent, Series):
        return all_anomalies(train(sent, fit_options, progress).monitor(), sent, scores)
    index, items = PanelIndex(train_panel(sent, fit_options, progress)), []
    for member in index.members(index.ids):
        if member.series and not member.error:
            items.append(
                ItemAnomalies(id=member.id, **all_anomalies(index.models.model(member).monitor, member.series, scores))
            )
    return PanelAnomalies(items=items)


def predict(
    model: Model,
    horizon: int | None = None,
    level: Iterable[float] = (),
    *,
    series: Any = None,
    timestamps: Any = None,
    future: Any = None,
    paths: int = 0,
    **questions: Unpack[QuestionKeywords],
) -> Forecast:
    """The same as `Model.predict`, which describes the arguments.

    Example:
        >>> import rbfcast
        >>> rbfcast.predict(rbfcast.fit([3.5] * 30), horizon=2).forecast.tolist()
        [3.5, 3.5]
    """
    return model.predict(horizon, level, series=series, timestamps=timestamps, future=future, paths=paths, **questions)
