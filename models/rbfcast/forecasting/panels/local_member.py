"""A learner of the catalog that is fitted to each pooled series, and averaged with the shared network.

One is taken only where a sample of the series shows clearly that it helps, as it costs more than all the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.options import MIN_POINTS, FitOptions
from rbfcast.core.series import Series
from rbfcast.learners import catalog
from rbfcast.learners.base import Learner, SearchContext
from rbfcast.learners.composite.adjustments import Deseasonalized
from rbfcast.learners.composite.column_subset import ColumnSubset
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.direct.profile import SeriesProfile, window_rows
from rbfcast.learners.forecaster import Forecaster
from rbfcast.preprocessing.transforms import Rescale
from rbfcast.selection import policy
from rbfcast.selection.rolling_origin import free_runs

Offer = tuple[str, int]
"""A family, and the place of a candidate among those that it offers."""

_TRIED_SERIES = 8, 12  # at least and at most
_LEAST_GAIN, _STANDARD_ERRORS = 0.05, 3  # of the log error, that a member must save


class Tested(NamedTuple):
    """One series in the panel's backtest."""

    whole: Series
    profile: SeriesProfile
    origins: Integers
    forecasts: Floats  # (origins, steps), by the shared network


def choose_offer(tested: Sequence[Tested], options: FitOptions, horizon: int) -> Offer | None:
    """Return the candidate whose mean with the network errs least, if that is clearly less than the network alone."""
    tested = [case for case in tested if case.origins[0] >= MIN_POINTS and _is_ordinary(case.profile)]
    if len(tested) < _TRIED_SERIES[0]:
        return None
    gains: dict[Offer, list[float]] = {}
    for whole, profile, origins, forecasts in (tested[row] for row in spread_evenly(len(tested), _TRIED_SERIES[1])):
        truth = whole.truth(origins, forecasts.shape[1])[..., 0]
        head, rescale = _prepared(whole.head(int(origins[0])), profile)
        for offer, learner in _offers(head, options, horizon).items():
            member = _in_user_units(learner.learn(head), rescale)
            mean = (forecasts + free_runs(member, whole, origins, forecasts.shape[1])[..., 0]) / 2
            alone, together = (
                np.nansum(np.abs(paths - truth)) / profile.sizes[0] + 1e-9 for paths in (forecasts, mean)
            )
            gains.setdefault(offer, []).append(float(np.log(alone / together)))
    clear = {
        offer: np.mean(logs)
        for offer, logs in gains.items()
        if len(logs) >= _TRIED_SERIES[0]
        and np.mean(logs) > max(_LEAST_GAIN, _STANDARD_ERRORS * np.std(logs, ddof=1) / np.sqrt(len(logs)))
    }
    return max(clear, key=clear.__getitem__, default=None)


def fit_offer(
    offer: Offer, series: Series, profile: SeriesProfile, options: FitOptions, horizon: int
) -> Forecaster | None:
    """Fit the chosen candidate to one series; None if the series does not suit it."""
    if len(series) < MIN_POINTS or not _is_ordinary(profile):
        return None
    prepared, rescale = _prepared(series, profile)
    learner = _offers(prepared, options, horizon).get(offer)
    return None if learner is None else _in_user_units(learner.learn(prepared), rescale)


def rows_learnt(profile: SeriesProfile) -> int:
    """Return from how many of a series' latest rows its local member learns."""
    return 2 * window_rows(profile.periods)


def _is_ordinary(profile: SeriesProfile) -> bool:
    """Return whether a series has no readings to ignore, and is forecast for the least absolute error."""
    return not (profile.outliers or profile.closures or profile.begins is not None or profile.intermittent)


def _prepared(series: Series, profile: SeriesProfile) -> tuple[Series, Rescale]:
    """Return the target's recent values as learners expect them, from 0 to 1 and with their traits."""
    target = series.tail(rows_learnt(profile)).select((0,))
    rescale = Rescale.to_unit_range(target.values)
    periods = tuple(period for period in profile.periods if 2 * period <= len(target))
    return replace(target.mapped(rescale.forward), periods=periods, counted=(False,)), rescale


def _offers(series: Series, options: FitOptions, horizon: int) -> dict[Offer, Learner]:
    context = SearchContext(options, horizon, len(series) - 1, series.periods)
    return {
        (family, place): Deseasonalized(learner, policy.SEASON_MEMORY)
        for family in catalog.FAMILIES
        for place, learner in enumerate(catalog.offers_of(family, context))
    }


def _in_user_units(forecaster: Forecaster, rescale: Rescale) -> Forecaster:
    return ColumnSubset(Transformed(forecaster, rescale), np.zeros(1, np.int64))
