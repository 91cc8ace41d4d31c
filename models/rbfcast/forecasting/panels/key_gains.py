"""How strongly the series with each key answer to the panel's common season, calendar effects and inputs."""

from collections.abc import Sequence

import numpy as np

from rbfcast.core.series import Series
from rbfcast.forecasting.panels.key_effects import KeyEffects
from rbfcast.learners.direct.profile import SeriesProfile
from rbfcast.learners.direct.regressors import Regressors

_LEAST_SERIES = 8
_LEAST_CHANGES = 4  # beyond one for each coefficient
_VAGUE = 4.0  # the variance of a series' own multiple beyond which it says nothing
_GAINS = -1.0, 4.0  # at least and at most
_LEAST_LOG = 1e-3


def fit_key_gains(
    series: Sequence[Series], keys: Sequence[Sequence[str]], profiles: Sequence[SeriesProfile], regressors: Regressors
) -> tuple[KeyEffects, ...]:
    """Model each series' multiple of each shared regressor by its keys. With a single id column none are shared."""
    count = regressors.prior.shape[1] - len(regressors.lagged)
    if not count or len(keys[0]) < 2:
        return ()
    measured, multiples, variances = [], [], []
    for member, member_keys, profile in zip(series, keys, profiles, strict=True):
        scaled = profile.training_series(member)
        values = np.log(scaled.values[:, 0].clip(_LEAST_LOG)) if profile.relative else scaled.values[:, 0]
        is_real = scaled.observed[1:, 0] & scaled.observed[:-1, 0]
        if is_real.sum() < count + _LEAST_CHANGES:
            continue
        design = np.diff(regressors.of_series(scaled, profile)[:, :count], axis=0)[is_real]
        changes = np.diff(values)[is_real] - design.sum(axis=1)
        inverse = np.linalg.inv(design.T @ design + 1e-9 * np.eye(count))
        excess = inverse @ design.T @ changes
        noise = np.square(changes - design @ excess).sum() / (len(changes) - count)
        measured.append(member_keys)
        multiples.append(1 + excess)
        variances.append(np.diag(inverse) * (noise + 1e-6))
    gains = []
    for column in range(count if len(measured) >= _LEAST_SERIES else 0):
        figures, noise = np.array(multiples)[:, column], np.array(variances)[:, column]
        gains.append(KeyEffects.of(measured, np.where(noise < _VAGUE, figures, 1).clip(*_GAINS), noise))
    return tuple(gains)


def gains_for(keys: Sequence[str], key_gains: Sequence[KeyEffects]) -> tuple[float, ...]:
    """Return the factor on each shared regressor for a series with these keys: 1 for keys that are like any other."""
    return tuple(float(np.clip(1 + gain.predict(keys)[0] - gain.mean, *_GAINS)) for gain in key_gains)
