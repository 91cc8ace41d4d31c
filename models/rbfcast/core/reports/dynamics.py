"""The invariants of a system. These are plain dicts, typed once for the library and for OpenAPI."""

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from rbfcast.core.reports.fit import Lyapunov

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)
_MAX_RELATIVE_ERROR = 0.15  # of an exponent: a larger standard error withholds it
_LEAST_GROWTH = 4.0  # e-folds over the series. Going faster or slower along a cycle gives a few without any chaos


@with_config(_DESCRIBED)
class Nonlinearity(TypedDict):
    """A test of the first target against amplitude-adjusted surrogates."""

    p_value: float | None
    """How often linear Gaussian noise, through any monotone sensor, looks as nonlinear. Null for under 12 states."""
    surrogates: int


@with_config(_DESCRIBED)
class DynamicsReport(TypedDict):
    """What kind of system a series comes from."""

    lyapunov_spectrum: list[float] | None
    """Per step and largest first: as many exponents as the data support."""
    kaplan_yorke_dimension: float | None
    """Null unless the exponents settle it."""
    nonlinearity: Nonlinearity


def resolution(rows: int) -> float:
    """Return the size below which so many rows cannot tell an exponent from zero."""
    return _LEAST_GROWTH / rows


def shows_chaos(exponent: Lyapunov, rows: int) -> bool:
    """Return whether an exponent of a series of so many rows is clearly positive, and known well enough to report."""
    return exponent["per_step"] > resolution(rows) and exponent["spread"] <= _MAX_RELATIVE_ERROR * exponent["per_step"]
