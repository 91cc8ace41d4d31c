"""How much of their error a panel's series share, measured on forecasts of a sample of them from the same past times.

The model has one shock for all series, and one for each value of each id column.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.keys import split_id
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import PanelSeries, PanelShared
from rbfcast.forecasting.panels.global_model import target_first
from rbfcast.forecasting.panels.members import pooled
from rbfcast.learners.direct.forecaster import DirectNetwork, forecaster_of
from rbfcast.learners.direct.profile import Profiles, SeriesProfile
from rbfcast.uncertainty.marginals import Marginals

_SAMPLE = 150, 600  # series, at least and at most. A large group feels a correlation that only many series can show
_WINDOWS = 5000  # of all series together
_ORIGINS = 12, 48  # of each, at least and at most
_LEADS = 3
_LEAST_ROWS = 4  # before an origin
_FARTHEST = 4  # deviations, beyond which an error counts no more
_DOUBT = 2  # standard errors, within which a correlation is taken for chance
_MOST_SHARED = 0.99
_BATCH_SERIES = 100


class _Case(NamedTuple):
    """One target of one series in the sample."""

    series: Series  # with the target as its first column
    profile: SeriesProfile
    delay: int  # steps from its last row to the latest of any series


def shock_names(id: str, key_names: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the shocks that a series shares: the panel's, and that of each of its keys."""
    keys = split_id(id) if len(key_names) > 1 else ()
    return "panel", *(f"key {column} {key}" for column, key in enumerate(keys))


def shared_shares(
    members: Sequence[PanelSeries], behind: Mapping[str, int], shared: PanelShared, horizon: int
) -> list[Floats]:
    """Return, for each target, the share of a series' error variance that each shock of `shock_names` has.

    `behind` has the steps by which each series ends before the latest.
    """
    key_names = shared.schema.key_names
    sample = _sample([member for member in members if member.pooled or member.fitted], key_names)
    sample = [member if member.pooled else pooled(member, shared) for member in sample]
    sample = [member for member in sample if member.pooled]
    if len(sample) < 2:
        return [np.empty(0)] * shared.schema.targets
    length = int(np.median([len(member.series or ()) for member in sample]))
    reach = max(min(horizon, length // 4), 1)
    leads = np.unique(((np.arange(_LEADS) + 0.5) * reach / _LEADS).astype(np.int64))
    count = int(np.clip(_WINDOWS // len(sample), *_ORIGINS))
    stretch = min(2 * length // 3, 2 * count * reach)
    ages = 1 + spread_evenly(stretch, count)
    names = np.array([shock_names(member.id, key_names) for member in sample], object)
    shares = []
    for target, model in enumerate(shared.global_models):
        cases = [_case(member, target, behind[member.id]) for member in sample]
        groups = defaultdict[tuple[int, int], list[int]](list)
        for number, case in enumerate(cases):
            groups[case.profile.rows, case.delay].append(number)
        measured = np.empty((2, len(cases), len(ages) * len(leads)))
        for group in groups.values():
            for start in range(0, len(group), _BATCH_SERIES):
                numbers = group[start : start + _BATCH_SERIES]
                measured[:, numbers] = _errors([cases[number] for number in numbers], model.network, ages, leads)
        errors, slopes = measured
        shares.append(_variance_shares(errors, slopes, names))
    return shares


def _sample(members: list[PanelSeries], key_names: Sequence[str]) -> list[PanelSeries]:
    """Return some of the series, among which many pairs share a key."""
    size = int(np.clip(len(members) // 10, *_SAMPLE))
    if len(members) <= size or len(key_names) < 2:
        return [members[number] for number in spread_evenly(len(members), size)]
    keys = np.array([split_id(member.id) for member in members], object)
    seeds = spread_evenly(len(members), size // 2)
    chosen = set(seeds.tolist())
    for column in range(len(key_names)):
        order = keys[:, column].argsort(kind="stable")
        partners = np.roll(order, -1)[order.argsort()]  # the next series, which mostly has the same key
        chosen.update(partners[seeds[column :: len(key_names)]].tolist())
    return [members[number] for number in sorted(chosen)]


def _case(member: PanelSeries, target: int, behind: int) -> _Case:
    assert member.series and member.pooled
    series = member.series
    for adjustment in member.pooled.adjustments:
        series = adjustment.adjust_series(series)
    return _Case(target_first(series, target), member.pooled.profiles[target], series.trailing + behind)


def _errors(cases: list[_Case], network: DirectNetwork, ages: Integers, leads: Integers) -> Floats:
    """Return the errors of series with one window and delay, and how far each moves with its normal score.

    The shape is (2, series, origins times leads). Both are in units of a series' usual error at that lead, and are 0
    where it has no value.
    """
    series, steps = [case.series for case in cases], int(leads[-1]) + 1
    lengths = np.array([[len(member)] for member in series])
    origins = lengths + cases[0].delay - ages
    is_inside = (origins >= _LEAST_ROWS) & (origins < lengths)
    origins = np.where(is_inside, origins, lengths)
    forecaster = forecaster_of(network, cases[0].profile, series[0].schema.predicted)
    known = int(np.minimum(lengths, lengths - origins + forecaster.memory).max())
    batch = _joined([ForecastBatch.at_end(member, known, steps) for member in series])
    profiles = Profiles.of([case.profile for case in cases])
    center, table = forecaster.outputs_within(batch, profiles, origins - lengths + known, leads)
    are_means = (profiles.kinds[:, 1:] > 0).repeat(len(ages), axis=0)
    limits = np.full((*center.shape, 2), np.inf)
    limits[..., 0] = np.where(are_means, 0, -np.inf)
    marginals = Marginals(center, np.moveaxis(table, 0, -1), limits, are_means, are_means)
    truth = np.array([member.truth(rows, steps)[:, leads, 0] for member, rows in zip(series, origins, strict=True)])
    sizes = profiles.sizes[..., :1]
    errors = (truth - marginals.means.reshape(truth.shape)) / sizes
    is_known = is_inside[..., None] & ~np.isnan(errors)
    errors = np.where(is_known, errors, 0)
    slopes = np.where(is_known, marginals.slopes.reshape(truth.shape) / sizes, 0)
    counts = is_known.sum(axis=1, keepdims=True).clip(1)
    usual = np.sqrt((errors**2 + slopes**2).sum(axis=1, keepdims=True) / (2 * counts)) + 1e-9
    return np.array([(errors / usual).clip(-_FARTHEST, _FARTHEST), slopes / usual]).reshape(2, len(cases), -1)


def _joined(batches: list[ForecastBatch]) -> ForecastBatch:
    """Return one batch with the pasts of all."""
    fields = [(batch.past, batch.observed, batch.absent, batch.future, batch.origins) for batch in batches]
    past, observed, absent, future, origins = map(np.concatenate, zip(*fields, strict=True))
    return ForecastBatch(past, observed, absent, future, origins)


def _variance_shares(errors: Floats, slopes: Floats, names: NDArray[np.object_]) -> Floats:
    """Regress each pair's covariance on the shocks that it shares, and keep what is beyond chance."""
    from scipy.optimize import nnls  # slow to import

    first, second = np.triu_indices(len(errors), 1)
    covariances, full = (errors @ errors.T)[first, second], (slopes @ slopes.T)[first, second]
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in names.T])
    design = (codes[first] == codes[second]) * full[:, None]
    shares = np.zeros(names.shape[1])
    if not design.any():
        return shares
    # What the covariance of an independent pair varies by, which few pairs cannot show by themselves.
    noise = np.mean((errors**2 @ errors.T**2)[first, second])
    kept = np.flatnonzero(design.any(axis=0))
    while len(kept):
        columns = design[:, kept]
        sizes, misfit = nnls(columns, covariances)
        variances = max(misfit**2 / len(first), noise) * np.diag(np.linalg.pinv(columns.T @ columns))
        scores = sizes / np.sqrt(variances + 1e-300)
        if scores.min() > _DOUBT:
            shares[kept] = sizes
            break
        kept = np.delete(kept, scores.argmin())
    return shares * min(_MOST_SHARED / (shares.sum() + 1e-300), 1)
