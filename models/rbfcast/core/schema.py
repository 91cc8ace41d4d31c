"""What a series' variables are, and how they were found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from rbfcast.core.keys import key_names

Role = Literal["target", "covariate", "input"]
"""A target is to be forecast. A covariate is seen only up to now. An input's future is given."""


@dataclass(frozen=True)
class Variable:
    """One column of a series."""

    name: str | None = None
    role: Role = "target"
    source: str | None = None  # what the user calls it, if it is one of several columns made from one, as of a text


@dataclass(frozen=True)
class Source:
    """A variable as the user sends it."""

    name: str | None
    role: Role = "target"
    categories: tuple[str, ...] = ()  # of a text, the commonest first

    @property
    def variables(self) -> list[Variable]:
        """Its columns. A text is dummy-coded: a 0/1 column for each category but the first."""
        marked = self.categories[1:] or self.categories
        if not marked:
            return [Variable(self.name, self.role)]
        return [Variable(f"{self.name}={category}", self.role, self.name) for category in marked]


HOLIDAYS = Variable("holidays", "input", "holidays")
"""The last column where `holidays` was given. It follows from the calendar, so nobody sends it."""


@dataclass(frozen=True)
class Schema:
    """The variables in the order of a series' columns: targets, then covariates, then inputs."""

    variables: tuple[Variable, ...] = (Variable(),)
    reading: Mapping[str, Any] = field(default_factory=dict)  # how it was read; see `InputReport.reading`
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each text input

    def __post_init__(self) -> None:
        ranks = [get_args(Role).index(variable.role) for variable in self.variables]
        if ranks != sorted(ranks) or ranks[:1] != [0]:
            raise ValueError("a schema has its targets first, then its covariates, then its inputs")

    @classmethod
    def of(cls, sources: Sequence[Source], reading: Mapping[str, Any]) -> "Schema":
        """Return the schema of these sources, with a last column for holidays if `reading` names a country."""
        variables = [variable for source in sources for variable in source.variables]
        categories = {str(source.name): list(source.categories) for source in sources if source.categories}
        if reading.get("holidays"):
            variables.append(HOLIDAYS)
        return cls(tuple(variables), reading, categories)

    @property
    def holidays(self) -> str | None:
        """The country or region whose holidays are an input, or None."""
        return self.reading.get("holidays")

    @cached_property
    def key_names(self) -> tuple[str, ...]:
        """The names of a panel's id columns."""
        return key_names(self.reading)

    @property
    def absent_is_zero(self) -> bool:
        """Whether a step with no row has the value 0, as in an export of sales."""
        return self.reading.get("absent") == "zero"

    @property
    def sums_repeats(self) -> bool:
        """Whether the rows of one time are transactions, whose targets add up."""
        return self.reading.get("repeats") == "sum"

    @cached_property
    def flag_columns(self) -> list[int]:
        """The columns of the inputs that mark events, in which a blank means that there is none."""
        names = self.reading.get("flags", ())
        flags = [columns for source, columns in spans(self.sources) if source.name in names]
        return [column for columns in flags for column in range(columns.start, columns.stop)]

    @cached_property
    def sources(self) -> list[Source]:
        """The variables as the user sends them."""
        sent = self.variables[:-1] if self.holidays else self.variables
        roles = {variable.source or variable.name: variable.role for variable in sent}
        return [Source(name, role, tuple(self.categories.get(name or "", ()))) for name, role in roles.items()]

    @cached_property
    def inputs(self) -> list[Source]:
        """The sources whose future the user gives: the exogenous inputs."""
        return [source for source in self.sources if source.role == "input"]

    @cached_property
    def targets(self) -> int:
        """How many of the first columns are targets."""
        return sum(variable.role == "target" for variable in self.variables)

    def target_first(self, target: int) -> tuple[int, ...]:
        """Return every column, with this target's first."""
        return target, *(column for column in range(len(self.variables)) if column != target)

    @property
    def sent(self) -> int:
        """How many of the first columns the user sends: all but that of the holidays."""
        return len(self.variables) - 1 if self.holidays else len(self.variables)

    @cached_property
    def predicted(self) -> int:
        """How many of the first columns have an unknown future, which a forecaster must carry forward."""
        return sum(variable.role != "input" for variable in self.variables)


def spans(sources: Iterable[Source]) -> list[tuple[Source, slice]]:
    """Return each source with the slice of its columns, in an array that begins with the first source's."""
    pairs = []
    start = 0
    for source in sources:
        end = start + len(source.variables)
        pairs.append((source, slice(start, end)))
        start = end
    return pairs
