"""Saving a model of either kind, and opening it again."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.persistence.files import load_model

if TYPE_CHECKING:
    from rbfcast.forecasting.panels.panel import Panel


def model_from_bytes(file: bytes) -> "Model | Panel":
    if isinstance(fitted := load_model(file), FittedModel):
        return Model(fitted)
    from rbfcast.forecasting.panels.panel import Panel  # slow to import

    return Panel(fitted)


def save(model: "Model | Panel", path: str | PathLike[str]) -> None:
    """Write a model or a panel to a file, as `Model.save` does. `load` has an example."""
    model.save(path)


def load(path: str | PathLike[str]) -> "Model | Panel":
    """Open a saved or downloaded `Model` or `Panel`, of this release or an earlier one. No code in the file is run.

    Raises:
        ModelFileError: The file is damaged, is no model, or needs a newer rbfcast.

    Example:
        >>> import rbfcast, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rbfcast.save(rbfcast.fit([3.5] * 30), f"{folder}/level.joblib")
        ...     rbfcast.load(f"{folder}/level.joblib").predict(1).forecast.tolist()
        [3.5]
    """
    return model_from_bytes(Path(path).read_bytes())
