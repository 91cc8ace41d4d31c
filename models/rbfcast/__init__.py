"""Forecast chaotic and nonlinear time series with radial basis function networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rbfcast.errors import FitError, InputError, ModelFileError, RbfcastError

if TYPE_CHECKING:
    from rbfcast.backtest_result import Backtest
    from rbfcast.backtesting.replay import backtest
    from rbfcast.fitting import anomalies, fit, predict
    from rbfcast.forecast import Forecast
    from rbfcast.loading import load, save
    from rbfcast.model import Model
    from rbfcast.panel import Panel
    from rbfcast.panel_forecast import PanelForecast
    from rbfcast.regression import fit_network

__all__ = [
    "Backtest",
    "FitError",
    "Forecast",
    "InputError",
    "Model",
    "ModelFileError",
    "Panel",
    "PanelForecast",
    "RbfcastError",
    "anomalies",
    "backtest",
    "fit",
    "fit_network",
    "load",
    "predict",
    "save",
]

# Imported on first use: the numerics take a second to load, and `rbfcast --help` needs none of them.
_HOMES = {
    "backtest": "backtesting.replay",
    "Backtest": "backtest_result",
    "anomalies": "fitting",
    "fit": "fitting",
    "predict": "fitting",
    "fit_network": "regression",
    "Forecast": "forecast",
    "Model": "model",
    "Panel": "panel",
    "PanelForecast": "panel_forecast",
    "load": "loading",
    "save": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rbfcast' has no attribute {name!r}")
    return getattr(import_module(f"rbfcast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
