"""What a series' variables are, and how they were found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

Role = Literal["target", "covariate", "input"]
"""A target is to be forecast. A covariate is seen only up to now. An input's future is given."""


@dataclass(frozen=True)
class Variable:
    name: str | None = None
    role: Role = "target"
    source: str | None = None  # what the user calls it, if it is one of several columns made from one, as of a text


@dataclass(frozen=True)
class Schema:
    """The variables in the order of a series' columns: targets, then covariates, then inputs."""

    variables: tuple[Variable, ...] = (Variable(),)
    reading: Mapping[str, Any] = field(default_factory=dict)  # how it was read; see `InputReport.reading`

    def __post_init__(self) -> None:
        ranks = [get_args(Role).index(variable.role) for variable in self.variables]
        if ranks != sorted(ranks) or ranks[:1] != [0]:
            raise ValueError("a schema has its targets first, then its covariates, then its inputs")

    @cached_property
    def targets(self) -> int:
        return sum(variable.role == "target" for variable in self.variables)

    @cached_property
    def predicted(self) -> int:
        """How many of the first columns have an unknown future, which a forecaster must carry forward."""
        return sum(variable.role != "input" for variable in self.variables)
