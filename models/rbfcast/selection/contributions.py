"""What each input and covariate gave the chosen candidates."""

from dataclasses import replace
from typing import Literal

import numpy as np

from rbfcast.core.reports.fit import Contribution
from rbfcast.core.schema import HOLIDAYS
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.preprocessing.calendar.effect_removal import EffectRemoval
from rbfcast.selection.cross_validation import CrossValidator
from rbfcast.selection.prepared_data import PreparedData


def contributions(validator: CrossValidator, candidates: tuple[Learner, ...]) -> list[Contribution]:
    """Return how much the error grows when each is held at its mean in turn, with no new training.

    Holidays also lose their calendar effects.
    """
    whole, groups = validator.fit_cache.whole, dict[str | None, list[int]]()
    prepared, targets = validator.fit_cache.prepared(len(whole)), whole.schema.targets
    for column, variable in enumerate(whole.schema.variables[targets:], targets):
        groups.setdefault(variable.source or variable.name, []).append(column)
    read = validator.pipeline_learner(*candidates).learn(whole).forecaster.reads

    def error(tester: CrossValidator, shown: Series) -> float:
        return validator.score_forecasts(tester.backtest(*candidates, shown=shown))

    found, known = [], error(validator, whole)
    means = prepared.rescale.inverse(prepared.series.values.mean(axis=0))
    for name, columns in groups.items():
        gain, used = 0.0, any(prepared.rescale.scale[column] for column in read & set(columns))
        tester = validator
        if whole.schema.holidays and name == HOLIDAYS.name and _has_holiday_effects(prepared):
            tester = replace(validator, fit_cache=validator.fit_cache.without_holidays())
            used = used or not all(candidate.dynamic for candidate in candidates)
        if used:
            values = np.where(np.isin(np.arange(len(means)), columns), means, whole.values)
            without = error(tester, replace(whole, values=values))
            gain = 1 - known / without if without else 0.0
        role: Literal["input", "covariate"] = "covariate" if columns[0] < whole.schema.predicted else "input"
        found.append(Contribution(name=name, role=role, used=used, gain=round(gain, 4) + 0.0))
    return found


def _has_holiday_effects(prepared: PreparedData) -> bool:
    return any(isinstance(adjustment, EffectRemoval) and adjustment.has_holidays for adjustment in prepared.adjustments)
