"""A country's holidays: by name, and as an input for any steps of a calendar."""

import re
import warnings
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import DAY, Calendar
from rbfcast.core.errors import InputError, listed, quoted

_MOST_REGIONS = 2 / 3  # a day that this share of a country's regions keep counts as the country's
_REMARK = re.compile(r" \([^()]*\d[^()]*\)| \(estimated\)|[,;] estimated")  # varies between the years of one holiday


class Holiday(NamedTuple):
    day: int  # since 1970
    name: str
    is_general: bool  # whether the whole country keeps it, or most of its regions


def holiday_counts(days: Integers, calendar: Calendar, steps: Integers, named_by_end: bool) -> Floats:
    """Return 1 for each step on one of these sorted days and else 0 or, for longer steps, how many each holds."""
    first, after = calendar.day_spans(steps, named_by_end)
    return (np.searchsorted(days, after) - np.searchsorted(days, first)).astype(np.float64)


def holidays_between(code: str, first: int, last: int) -> list[Holiday]:
    """Return the holidays from one day to another, in order. A country's code takes in those of its regions."""
    known = known_years(code)
    decades = range(max(_year(first), known.start) // 10, min(_year(last), known[-1]) // 10 + 1)
    return [holiday for decade in decades for holiday in _decade(code, decade) if first <= holiday.day <= last]


def general_days(code: str, first: int, last: int) -> Integers:
    """Return the days in this span that the whole country keeps, or most of its regions, in order."""
    days = {holiday.day for holiday in holidays_between(code, first, last) if holiday.is_general}
    return np.array(sorted(days), np.int64)


def national_days(code: str, first: int, last: int) -> Integers:
    """Return the days that the whole country keeps, in the years of this span, in order."""
    known = known_years(code)
    return _national_days(code, range(max(_year(first), known.start), min(_year(last) + 1, known.stop)))


@lru_cache(maxsize=64)
def known_years(code: str) -> range:
    """Return the years that the country's rules cover. No day outside them counts as a holiday."""
    rules = _rules(code, range(0))
    return range(rules.start_year, rules.end_year + 1)


def is_known(code: str, calendar: Calendar, steps: Integers) -> bool:
    """Return whether the first and the last of these steps lie in years whose holidays are known."""
    return all(_year(day) in known_years(code) for day in calendar.wall_times(steps[[0, -1]]) // DAY)


def _year(day: int) -> int:
    return int(np.datetime64(int(day), "D").astype("datetime64[Y]").astype(np.int64)) + 1970


@lru_cache(maxsize=64)
def _national_days(code: str, years: range) -> Integers:
    return np.array(sorted(_rules(code, years)), "datetime64[D]").astype(np.int64)


@lru_cache(maxsize=256)
def _decade(code: str, decade: int) -> list[Holiday]:
    """Return the holidays of the ten years from `10 * decade` on."""
    years = range(10 * decade, 10 * decade + 10)
    rules = _rules(code, years)
    regions = [] if rules.subdiv else [_rules(f"{rules.country}-{region}", years) for region in rules.subdivisions]
    keepers = Counter(date for region in regions for date in region)
    named = {
        (date, _REMARK.sub("", name))
        for place in (rules, *regions)
        for date in place
        for name in place.get_list(date)
        if place is rules or date not in rules
    }
    general = set(rules) | {date for date, count in keepers.items() if count >= _MOST_REGIONS * len(regions)}
    return sorted(Holiday(int(np.datetime64(date).astype(np.int64)), name, date in general) for date, name in named)


def _rules(code: str, years: range) -> Any:
    import holidays  # slow to import, and few series need it
    from holidays.registry import EntityLoader

    country, *rest = re.split("[-_]", code.strip(), maxsplit=1)
    if country.upper() not in set(EntityLoader.get_country_codes()):
        raise InputError(
            f"holidays is {quoted(code)}; give a country's ISO 3166 code, such as US, or a region's, such as DE-BY",
            "invalid_option",
        )
    regions = {region.upper(): region for region in holidays.country_holidays(country.upper()).subdivisions}
    if rest and rest[0].upper() not in regions:
        choices = f"its regions are {listed(regions.values(), 60)}" if regions else "it has no regions"
        raise InputError(f"holidays is {quoted(code)}; give {country.upper()} alone; {choices}", "invalid_option")
    with warnings.catch_warnings():  # of years for which a lunar calendar is only estimated
        warnings.simplefilter("ignore")
        region = regions[rest[0].upper()] if rest else None
        # Models store the names, so they must not follow the locale.
        return holidays.country_holidays(country.upper(), region, years, expand=False, language="en_US")
