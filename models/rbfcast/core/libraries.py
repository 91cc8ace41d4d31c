"""Libraries that are imported when they are first used. Loading a model and forecasting needs none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["chardet", "joblib", "pa", "pa_csv", "pc", "pd", "spatial"]


class _LazyModule:
    """Stands for a module, and imports it when one of its attributes is first asked for."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import chardet
    import joblib
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv as pa_csv
    from scipy import spatial
else:
    chardet = _LazyModule("chardet")
    joblib = _LazyModule("joblib")
    pd = _LazyModule("pandas")
    pa = _LazyModule("pyarrow")
    pa_csv = _LazyModule("pyarrow.csv")
    pc = _LazyModule("pyarrow.compute")
    spatial = _LazyModule("scipy.spatial")


def import_for_fitting() -> None:
    """Import the libraries that reading and fitting a file would import on the way."""
    for name in (
        "chardet",
        "pandas",
        "pyarrow.compute",
        "pyarrow.csv",
        "scipy.ndimage",
        "scipy.sparse",
        "scipy.spatial",
    ):
        import_module(name)
