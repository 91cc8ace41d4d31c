"""The options that say how to read a series."""

import codecs
import re
from contextlib import suppress
from numbers import Real
from typing import Annotated, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rbfcast.core.options.fields import Label, Markers, NameOrNames, Names, Options, as_names
from rbfcast.core.options.limits import MAX_ID_COLUMNS

_LONGEST_ALIAS = 40


def _text_encoding(name: str | None) -> str | None:
    try:
        # These turn text into other text, some of them very slowly.
        if name is not None and re.search("idna|punycode|escape|undefined", codecs.lookup(name).name):
            raise LookupError
        b"a".decode(name or "utf-8", "replace")
    except (LookupError, ValueError):
        raise ValueError("should name a text encoding, such as utf-8, cp1252 or shift_jis") from None
    return name


def _alias_or_number(frequency: object) -> object:
    """Return a number as a float, also from the text of a query. Any other text is left to be read as an alias."""
    if isinstance(frequency, str) and len(frequency) <= _LONGEST_ALIAS:
        with suppress(ValueError):
            frequency = float(frequency)
    if frequency is None or (isinstance(frequency, str) and len(frequency) <= _LONGEST_ALIAS):
        return frequency
    if isinstance(frequency, bool) or not isinstance(frequency, Real) or not 1e-100 <= cast(float, frequency) <= 1e100:
        raise ValueError("should be a pandas alias such as 15min, or a number from 1e-100 to 1e100")
    return float(frequency)


class ReadOptions(Options):
    """How to get a series out of what the user has."""

    frequency: Annotated[str | float | None, BeforeValidator(_alias_or_number)] = Field(
        None, description="Resample to this step: a pandas alias such as `15min` or `MS`, or a number for plain times."
    )
    aggregate: Literal["mean", "sum"] | None = Field(
        None, description="With `frequency`: `mean`, the default, or `sum`."
    )
    column: NameOrNames = Field(None, description="The variables to forecast, by name or by position from 1.")
    inputs: Names = Field(None, description="Variables whose future is known or planned; `[]` for none.")
    covariates: Names = Field(None, description="Variables that are seen only up to now, and help to forecast.")
    holidays: str | None = Field(
        None, max_length=40, description="Dated series: a country or region, such as `US` or `DE-BY`."
    )
    time_column: Label = Field(None, description="Files: the time column, by header or position; `none` for row order.")
    id_column: NameOrNames = Field(
        None, description=f"A long table: up to {MAX_ID_COLUMNS} columns that tell its series apart; `none` for one."
    )
    absent: Literal["zero", "gap"] | None = Field(
        None, description="What a step with no row means. By default `zero` in a table of sales, and else `gap`."
    )
    run_column: Label = Field(None, description="The column that tells separate runs of one system apart.")
    layout: Literal["table", "rows"] | None = Field(None, description="Files: `rows` reads every number, row by row.")
    missing: Markers = Field(None, max_length=100, description="Further markers of a missing value.")
    sentinels: bool | None = Field(None, description="Read far-off values such as -9999 as missing; on by default.")
    decimal: Literal[".", ","] | None = Field(None, description="Files: the decimal mark, where it is ambiguous.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="For dates such as 01/02/24.")
    sheet: Label = Field(None, description="A workbook's sheet or an archive's file, where there are several.")
    encoding: Annotated[str | None, Field(max_length=40), AfterValidator(_text_encoding)] = Field(
        None, description="Files: the text's encoding, such as `cp1252`, where the guess is wrong."
    )

    @model_validator(mode="after")
    def _check_conflicts(self) -> Self:
        if self.aggregate and not self.frequency:
            raise ValueError(f"aggregate {self.aggregate} says how to resample; give frequency too, or leave it out")
        if len(self.id_names) > MAX_ID_COLUMNS:
            raise ValueError(f"id_column names {len(self.id_names)} columns; the limit is {MAX_ID_COLUMNS}")
        if "none" in self.id_names:
            raise ValueError("id_column=none reads the rows as one series; give it alone, or leave it out")
        if self.run_column and self.absent == "zero":
            raise ValueError("absent=zero does not go with run_column; give only one of the two")
        if self.run_column and self.id_names:
            raise ValueError("run_column makes one series of the rows, and id_column many; give only one of the two")
        if self.run_column and (self.holidays or self.layout == "rows"):
            other = "holidays" if self.holidays else "layout=rows"
            raise ValueError(f"{other} does not go with run_column; give only one of the two")
        return self

    @property
    def has_no_ids(self) -> bool:
        """Whether `id_column` is `none`."""
        return as_names(self.id_column) == ("none",)

    @property
    def id_names(self) -> tuple[str, ...]:
        """The columns that `id_column` names."""
        return () if self.has_no_ids else as_names(self.id_column)

    @property
    def alias(self) -> str | None:
        """`frequency`, unless it is a number."""
        return self.frequency if isinstance(self.frequency, str) else None


ROLE_OPTIONS = ("column", "inputs", "covariates")
FILE_OPTIONS = (*ROLE_OPTIONS, "time_column", "id_column", "run_column", "layout", "decimal", "sheet", "encoding")
