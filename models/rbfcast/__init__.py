"""Forecast chaotic and nonlinear time series with radial basis function networks."""

import gc
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rbfcast.core.errors import FitError, InputError, ModelFileError, RbfcastError

if TYPE_CHECKING:
    from rbfcast.api import anomalies, fit, predict
    from rbfcast.forecasting.backtesting.replay import backtest
    from rbfcast.forecasting.backtesting.result import Backtest
    from rbfcast.forecasting.forecast import Forecast
    from rbfcast.forecasting.loading import load, save
    from rbfcast.forecasting.model import Model
    from rbfcast.forecasting.panels.forecast import PanelForecast
    from rbfcast.forecasting.panels.panel import Panel
    from rbfcast.forecasting.regression import fit_network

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
    "backtest": "forecasting.backtesting.replay",
    "Backtest": "forecasting.backtesting.result",
    "anomalies": "api",
    "fit": "api",
    "predict": "api",
    "fit_network": "forecasting.regression",
    "Forecast": "forecasting.forecast",
    "Model": "forecasting.model",
    "Panel": "forecasting.panels.panel",
    "PanelForecast": "forecasting.panels.forecast",
    "load": "forecasting.loading",
    "save": "forecasting.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rbfcast' has no attribute {name!r}")
    value = getattr(_import_without_sweeps(f"rbfcast.{_HOMES[name]}"), name)
    globals()[name] = value
    return value


def _import_without_sweeps(name: str) -> ModuleType:
    """Import a module with the garbage collector paused, which would spend a fifth of the time on objects that stay."""
    if not gc.isenabled():
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        if not gc.get_freeze_count():  # What the caller froze must stay frozen.
            gc.freeze()
            gc.unfreeze()  # Now they are in the oldest generation, which is seldom swept.
        gc.enable()


def __dir__() -> list[str]:
    return __all__
