"""How much of their error a panel's series share, measured on forecasts of a sample of them from the same past times.

The model has one shock for all series, and one for each value of each id column.
"""

from collections.abc import Mapping, Sequence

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
from rbfcast.learners.direct.profile import SeriesProfile
from rbfcast.uncertainty.marginals import Marginals

_SAMPLE = 150, 600  # series, at least and at most. A large group feels a correlation that only many series can show
_WINDOWS = 5000  # of all series together
_ORIGINS = 12, 48  # of each, at least and at most
_LEADS = 3
_LEAST_ROWS = 4  # before an origin
_FARTHEST = 4  # deviations, beyond which an error counts no more
_DOUBT = 2  # standard errors, within which a correlation is taken for chance
_MOST_SHARED = 0.99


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
        measured = []
        for member in sample:
            assert member.series and member.pooled
            series = member.series
            for adjustment in member.pooled.adjustments:
                series = adjustment.adjust_series(series)
            origins = len(series) + series.trailing + behind[member.id] - ages
            profile = member.pooled.profiles[target]
            measured.append(_errors(target_first(series, target), profile, model.network, origins, leads))
        errors, slopes = np.array(measured).swapaxes(0, 1)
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


def _errors(
    series: Series, profile: SeriesProfile, network: DirectNetwork, origins: Integers, leads: Integers
) -> Floats:
    """Return a series' errors, and how far each moves with its normal score; shape (2, origins times leads).

    Both are in units of its usual error at that lead, and are 0 where it has no value.
    """
    found = np.zeros((2, len(origins), len(leads)))
    is_inside = (origins >= _LEAST_ROWS) & (origins < len(series))
    if not is_inside.any():
        return found.reshape(2, -1)
    origins, steps = origins[is_inside], int(leads[-1]) + 1
    forecaster = forecaster_of(network, profile, series.schema.predicted)
    known = min(len(series), len(series) - int(origins.min()) + forecaster.memory)
    batch = ForecastBatch.at_end(series, known, steps)
    center, table = forecaster.outputs_within(batch, origins - len(series) + known, leads)
    limits = np.full((*center.shape, 2), [0 if profile.intermittent else -np.inf, np.inf])
    is_mean = np.array([[profile.intermittent]])
    marginals = Marginals(center, np.moveaxis(table, 0, -1), limits, is_mean, is_mean)
    errors = (series.truth(origins, steps)[:, leads, 0] - marginals.means) / profile.sizes[0]
    is_known = ~np.isnan(errors)
    errors = np.where(is_known, errors, 0)
    slopes = is_known * marginals.slopes / profile.sizes[0]
    usual = np.sqrt((errors**2 + slopes**2).sum(axis=0) / (2 * is_known.sum(axis=0).clip(1))) + 1e-9
    found[:, is_inside] = (errors / usual).clip(-_FARTHEST, _FARTHEST), slopes / usual
    return found.reshape(2, -1)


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
