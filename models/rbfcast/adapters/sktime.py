"""rbfcast as a forecaster of sktime."""

from collections import defaultdict
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from rbfcast.adapters.time_grid import find_step, steps_from, with_skipped_steps
from rbfcast.api import fit
from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import MAX_HORIZON, MAX_LEVELS, MIN_POINTS, checked_horizon
from rbfcast.forecasting.forecast import Forecast

_ID = "series"


class RBFForecaster(BaseForecaster):  # type: ignore[misc]
    """`rbfcast.fit`, with `X` as its inputs. Panel and hierarchical data become one `Panel`.

    The parameters are the fit's options of those names, and one that is None is chosen. `random_state` is its `seed`,
    and `options` has any others. Rows of `y` and `X` are placed by their index, and a skipped step or a NaN is a gap.
    `update` adds or corrects values, and with `update_params` it fits again.

    Attributes:
        model_: What `fit` gave. A series of under 20 values is a panel of one.

    Example:
        >>> import pandas as pd
        >>> from rbfcast.adapters.sktime import RBFForecaster
        >>> RBFForecaster().fit(pd.Series([1.0, 5, 2, 8] * 20)).predict([1, 4]).round(2).to_dict()
        {80: 1.0, 83: 8.0}
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "rbfcast",
        "maintainers": "rbfcast",
        "y_inner_mtype": ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"],
        "X_inner_mtype": ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"],
        "requires-fh-in-fit": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:non_contiguous_X": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }

    def __init__(
        self,
        method: str = "auto",
        dimension: int | None = None,
        delay: int | None = None,
        centers: int | None = None,
        season: float | list[float] | None = None,
        options: dict[str, Any] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.dimension = dimension
        self.delay = delay
        self.centers = centers
        self.season = season
        self.options = options
        self.random_state = random_state
        super().__init__()

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the small, quick settings with which sktime's checks run."""
        small = {"dimension": 1, "delay": 1, "centers": 2, "options": {"refine": False, "width_scale": 1}}
        return [small | {"method": method} for method in ("kmeans", "ioc_gb")]

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> "RBFForecaster":
        self._targets = y.sort_index()
        self._inputs = None if X is None else X.copy()
        self._step = self.cutoff.freq if isinstance(self.cutoff, pd.DatetimeIndex) else None
        self._step = self._step or find_step(_times(y))
        self._numbers: dict[Any, int] = {}  # each series' id in the model
        self._align()
        return self._train(fh)

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> "RBFForecaster":
        earlier = self._targets
        self._targets = y.combine_first(earlier)[earlier.columns].sort_index()
        try:
            self._align()
        except InputError:
            self._targets = earlier
            self._set_cutoff(self._past[-1:])
            raise
        self._inputs = self._with_inputs(X)
        self._is_updated = True
        return self._train(self._fh) if update_params else self

    def _align(self) -> None:
        """Find every step up to the cutoff, skipped ones included, and number any new series."""
        times = _times(self._targets)
        if self._step is not None:
            times = with_skipped_steps(times, self._step)
        self._past = times[: times.get_loc(self.cutoff[0]) + 1]
        self._set_cutoff(self._past[-1:])  # sktime guesses the frequency from the last update's rows alone
        for key in self._series(self._targets):
            self._numbers.setdefault(key, len(self._numbers))

    def _train(self, fh: Any) -> "RBFForecaster":
        y = self._targets
        options = self.get_params(deep=False)
        options |= {"seed": options.pop("random_state")} | (options.pop("options") or {})
        if fh is not None and fh.is_all_out_of_sample(self.cutoff):
            options.setdefault("horizon", int(self._horizon(fh)[1].max()))
        self._is_updated = False
        self._is_panel = y.index.nlevels > 1 or y.count().min() < MIN_POINTS
        options |= {"column": _names(y, "y"), "inputs": _names(self._inputs, "x")}
        options["id_column"] = _ID if self._is_panel else None
        self.model_ = fit(self._long(self._histories()), **options)
        return self

    def _predict(self, fh: Any, X: pd.DataFrame | None) -> pd.DataFrame:
        return pd.DataFrame(self._quantiles(fh, X, [0.5])[..., 0], self._index(fh), self._targets.columns)

    def _predict_quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> pd.DataFrame:
        parts = [self._quantiles(fh, X, alpha[at : at + MAX_LEVELS]) for at in range(0, len(alpha), MAX_LEVELS)]
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        index = self._index(fh)
        return pd.DataFrame(np.concatenate(parts, axis=-1).reshape(len(index), -1), index, columns)

    def _quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> Floats:
        """Return the forecasts' quantiles; shape (series * steps, targets, alpha)."""
        ahead, steps = self._horizon(fh)
        levels = [min(round(abs(200 * probability - 100), 9), 100 - 1e-9) for probability in alpha]
        forecasts = self._forecasts(ahead, X, {level for level in levels if level >= 1})

        def sides(target: Any) -> list[Floats]:
            intervals = {interval.level: interval for interval in target.intervals}
            rows = []
            for probability, level in zip(alpha, levels, strict=True):
                if level < 1:
                    rows.append(target.forecast)
                elif probability > 0.5:
                    rows.append(intervals[level].upper)
                else:
                    rows.append(intervals[level].lower)
            return rows

        from_end = steps - 1 - len(ahead)
        tables = [
            np.array([sides(target) for target in forecast.variables or [forecast]])[..., from_end]
            for forecast in forecasts
        ]
        return np.concatenate([np.moveaxis(table, -1, 0) for table in tables])

    def _forecasts(self, ahead: Any, X: pd.DataFrame | None, levels: set[float]) -> list[Forecast]:
        """Forecast each series from its last value, which may lie before the cutoff, to the last time `ahead`."""
        histories = self._histories()
        inputs = self._with_inputs(X)
        inputs_by_key = {} if inputs is None else self._series(inputs)
        by_end = defaultdict(list)
        for key, history in histories.items():
            by_end[history.index[-1]].append(key)
        forecasts: dict[Any, Forecast] = {}
        for end, keys in by_end.items():
            unobserved = self._past[self._past > end]
            request: dict[str, Any] = {}
            if self._is_updated:
                request["series"] = self._long({key: histories[key] for key in keys})
            if inputs is not None:
                request["future"] = self._long({key: _plan(inputs_by_key.get(key), unobserved, ahead) for key in keys})
            if self._is_panel:
                request["id"] = [self._numbers[key] for key in keys]
            answer: Any = self.model_.predict(len(unobserved) + len(ahead), levels, **request)
            forecasts |= {key: answer[self._numbers[key]] if self._is_panel else answer for key in keys}
        return [forecasts[key] for key in histories]

    def _horizon(self, fh: Any) -> tuple[Any, Integers]:
        """Return every time after the cutoff up to the last one in `fh`, and the steps of `fh` counted from 1."""
        cutoff = self.cutoff
        wanted = fh.to_pandas()
        step = self._step or to_offset(fh.freq)
        if step is None:
            raise InputError("the dates of y follow no frequency; give y or fh a freq", "irregular_times")
        if fh.is_relative and not isinstance(wanted, pd.TimedeltaIndex):
            steps = wanted.to_numpy().astype(int)
            return steps_from(cutoff[0], checked_horizon(int(steps.max()), MAX_HORIZON) + 1, step)[1:], steps
        wanted = fh.to_absolute_index(cutoff)
        ahead = with_skipped_steps(cutoff.append(wanted), step)[1:]
        return ahead, ahead.get_indexer(wanted) + 1

    def _index(self, fh: Any) -> Any:
        ahead, steps = self._horizon(fh)
        absolute = ForecastingHorizon(ahead[steps - 1], is_relative=False, freq=fh.freq)
        return absolute.get_expected_pred_idx(y=self._targets, cutoff=self.cutoff)

    def _histories(self) -> dict[Any, pd.DataFrame]:
        """Return each series with its inputs, with a row for every step from its first to its last value."""
        inputs = {} if self._inputs is None else self._series(_renamed(self._inputs, "x"))
        histories = {}
        for key, targets in self._series(_renamed(self._targets, "y")).items():
            history = targets.reindex(self._past[self._past >= targets.index[0]])
            if history.count().sum() == 0:
                raise InputError(f"series {quoted(str(key))} has no value up to {self.cutoff[0]}", "empty_series")
            history = history.loc[: history.last_valid_index()]
            histories[key] = history.join(inputs[key]) if key in inputs else history
        return histories

    def _with_inputs(self, X: pd.DataFrame | None) -> pd.DataFrame | None:
        """Return the inputs that are known, with those of `X` taking precedence."""
        if X is None or self._inputs is None:
            return self._inputs
        return X.combine_first(self._inputs)[self._inputs.columns]

    def _long(self, frames: dict[Any, pd.DataFrame]) -> dict[str, Any]:
        """Return the columns of these frames end to end, with an id column for a panel."""
        table = pd.concat(frames.values(), ignore_index=True)
        columns = {str(name): table[name].to_numpy() for name in table}
        if not self._is_panel:
            return columns
        ids = np.repeat([self._numbers[key] for key in frames], [len(frame) for frame in frames.values()])
        return {_ID: ids, **columns}

    @staticmethod
    def _series(frame: pd.DataFrame) -> dict[Any, pd.DataFrame]:
        """Split a frame into its series by the outer levels of the index, in their order."""
        outer: Any = list(range(frame.index.nlevels - 1))
        if not outer:
            return {(): frame}
        return {key: group.droplevel(outer) for key, group in frame.groupby(level=outer, sort=False)}


def _times(frame: pd.DataFrame) -> Any:
    return frame.index.get_level_values(-1).unique().sort_values()


def _plan(inputs: pd.DataFrame | None, unobserved: Any, ahead: Any) -> pd.DataFrame:
    """Return one series' inputs at the steps between its last value and the cutoff, and then at those ahead."""
    missing = ahead if inputs is None else ahead.difference(inputs.index)
    if inputs is None or len(missing):
        message = f"X has no row for {missing[0]}; give it every step from {ahead[0]} to {ahead[-1]}"
        raise InputError(message, "future_too_short")
    return _renamed(inputs, "x").reindex(unobserved.append(ahead))


def _names(frame: pd.DataFrame | None, letter: str) -> list[str]:
    """Return the names x0, x1, … or y0, y1, …, as users' own may be numbers, or the same in `y` and `X`."""
    return [] if frame is None else [f"{letter}{number}" for number in range(frame.shape[1])]


def _renamed(frame: pd.DataFrame, letter: str) -> pd.DataFrame:
    return frame.set_axis(_names(frame, letter), axis=1)
