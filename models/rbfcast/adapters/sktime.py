"""rbfcast as a forecaster of sktime."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from rbfcast.arrays import Floats
from rbfcast.fitting import fit
from rbfcast.options import MAX_LEVELS, MIN_POINTS

_ID = "series"


class RBFForecaster(BaseForecaster):  # type: ignore[misc]
    """`rbfcast.fit`, with `X` as its inputs. Panel and hierarchical data become one `Panel`.

    The parameters are the fit's options of those names, and one that is None is chosen. `random_state` is its `seed`,
    and `options` has any others. Rows are taken as evenly spaced steps, with NaN for a gap. `update` goes on from the
    new values, and with `update_params` it fits again.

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
        self.method, self.dimension, self.delay, self.centers = method, dimension, delay, centers
        self.season, self.options, self.random_state = season, options, random_state
        super().__init__()

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        small = {"dimension": 1, "delay": 1, "centers": 2, "options": {"refine": False, "width_scale": 1}}
        return [small | {"method": method} for method in ("kmeans", "ioc_gb")]

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> "RBFForecaster":
        self._targets, self._inputs, self._is_updated = y.sort_index(), None if X is None else X.copy(), False
        options = self.get_params(deep=False)
        options |= {"seed": options.pop("random_state")} | (options.pop("options") or {})
        if fh is not None:
            options.setdefault("horizon", int(self._steps(fh).max()))
        self._is_panel = y.index.nlevels > 1 or y.count().min() < MIN_POINTS
        options |= {"column": _names(y, "y"), "inputs": _names(X, "x"), "id_column": _ID if self._is_panel else None}
        self.model_ = fit(self._history(), **options)
        return self

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> "RBFForecaster":
        self._targets = y.combine_first(self._targets)[y.columns]
        if X is not None and self._inputs is not None:
            self._inputs = X.combine_first(self._inputs)[self._inputs.columns]
        self._is_updated = True
        return self._fit(self._targets, self._inputs, self._fh) if update_params else self

    def _predict(self, fh: Any, X: pd.DataFrame | None) -> pd.DataFrame:
        return pd.DataFrame(self._quantiles(fh, X, [0.5])[..., 0], self._index(fh), self._targets.columns)

    def _predict_quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> pd.DataFrame:
        parts = [self._quantiles(fh, X, alpha[at : at + MAX_LEVELS]) for at in range(0, len(alpha), MAX_LEVELS)]
        columns, index = self._get_columns(method="predict_quantiles", alpha=alpha), self._index(fh)
        return pd.DataFrame(np.concatenate(parts, axis=-1).reshape(len(index), -1), index, columns)

    def _quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> Floats:
        """Of shape (series and steps, targets, alpha)."""
        steps, levels = self._steps(fh), [min(round(abs(200 * one - 100), 9), 100 - 1e-9) for one in alpha]
        history = self._history() if self._is_updated else None
        wanted = {level for level in levels if level >= 1}
        found = self.model_.predict(int(steps.max()), wanted, series=history, future=self._future(X, int(steps.max())))
        forecasts = [found[number] for number in range(len(self._series(self._targets)))] if self._is_panel else [found]

        def sides(target: Any) -> list[Floats]:
            bands = {band.level: band for band in target.intervals}
            return [
                target.forecast if level < 1 else bands[level].upper if one > 0.5 else bands[level].lower
                for one, level in zip(alpha, levels, strict=True)
            ]

        table = np.array([[sides(target) for target in one.variables or [one]] for one in forecasts])[..., steps - 1]
        return np.asarray(np.moveaxis(table, -1, 1).reshape(-1, *table.shape[1:3]))

    def _steps(self, fh: Any) -> Any:
        return fh.to_relative(self.cutoff).to_numpy().astype(int)

    def _index(self, fh: Any) -> Any:
        return fh.get_expected_pred_idx(y=self._targets, cutoff=self.cutoff)

    def _history(self) -> dict[str, Any]:
        """Up to the cutoff, which a series that ends earlier reaches by gaps."""
        parts = self._series(self._targets)
        times = self._targets.index.get_level_values(-1).unique().sort_values()
        times, inputs = times[times <= self.cutoff[0]], {} if self._inputs is None else self._series(self._inputs)
        frames = []
        for key, own in parts.items():
            own = _renamed(own, "y").reindex(times[times >= own.index.min()])
            frames.append(own.join(_renamed(inputs[key], "x")) if inputs else own)
        return self._long(frames)

    def _future(self, X: pd.DataFrame | None, steps: int) -> dict[str, Any] | None:
        if X is None or self._inputs is None:
            return None
        ahead = self._series(X[self._inputs.columns])
        times = ForecastingHorizon(range(1, steps + 1), freq=self.cutoff).to_absolute_index(self.cutoff)
        return self._long([_renamed(ahead[key], "x").reindex(times) for key in self._series(self._targets)])

    def _long(self, frames: list[pd.DataFrame]) -> dict[str, Any]:
        table = pd.concat(frames, ignore_index=True)
        ids = {_ID: np.repeat(range(len(frames)), [len(frame) for frame in frames])} if self._is_panel else {}
        return {**ids, **{str(name): table[name].to_numpy() for name in table}}

    @staticmethod
    def _series(frame: pd.DataFrame) -> dict[Any, pd.DataFrame]:
        """By the outer levels of the index, in its order."""
        outer: Any = list(range(frame.index.nlevels - 1))
        if not outer:
            return {(): frame}
        return {key: own.droplevel(outer) for key, own in frame.groupby(level=outer, sort=False)}


def _names(frame: pd.DataFrame | None, letter: str) -> list[str]:
    """Users' own may be numbers, or be the same in `y` and `X`."""
    return [] if frame is None else [f"{letter}{number}" for number in range(frame.shape[1])]


def _renamed(frame: pd.DataFrame, letter: str) -> pd.DataFrame:
    return frame.set_axis(_names(frame, letter), axis=1)
