"""The costly steps of planning a panel's fit. Those of one round need nothing of each other, so workers can share them.

A step's result is plain data, which `persistence.records` can store.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.blas import one_thread
from rbfcast.core.calendar import DAY
from rbfcast.core.errors import InputError
from rbfcast.core.keys import keys_of
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import PanelInput
from rbfcast.forecasting.panels.global_model import LEAST_VALUES, own_adjustments, target_first
from rbfcast.forecasting.panels.members import as_sent, values_in
from rbfcast.forecasting.panels.pooling import TrainingSet, backtest_network, train_shared_network
from rbfcast.preprocessing.traits import is_whole
from rbfcast.selection.requirements import check, default_horizon
from rbfcast.selection.screen import nonlinearity_score

SCREENED_ROWS = 200  # from which a series is tested for dynamics of its own


@dataclass(frozen=True, eq=False)
class Sample:
    """Some series of a panel. Steps that run in one process read them once."""

    sent: PanelInput
    options: FitOptions

    def usable(self) -> Iterator[tuple[str, Series]]:
        """Yield the id and the series of each that has enough values to learn from."""
        for number in range(len(self.sent.ids)):
            member = as_sent(self.sent, number)
            if member.series and values_in(member.series) >= LEAST_VALUES:
                yield member.id, member.series

    @cached_property
    def training_sets(self) -> list[TrainingSet]:
        """What each target's global model learns from."""
        schema, by_id = self.sent.schema, dict(self.usable())
        horizon = int(np.median([default_horizon(series, self.options) for series in by_id.values()]))
        adjusted = [own_adjustments(series)[1] for series in by_id.values()]
        keys = [tuple(keys_of(name, schema.key_names).values()) for name in by_id]
        by_target = [[target_first(series, target) for series in adjusted] for target in range(schema.targets)]
        return [TrainingSet.of(series, keys, self.sent.calendar, self.options, horizon) for series in by_target]


class Step(NamedTuple):
    """One piece of work on a sample."""

    name: str  # one of `_WORK`
    sample: Sample
    argument: int  # the target or, to screen, the rows from which a series needs no test

    def run(self) -> Any:
        with one_thread():
            return _WORK[self.name](self.sample, self.argument)


RunRound = Callable[[str, Sequence[Step]], Sequence[Any]]
"""Given a round's name and its steps, it returns their results."""


def run_here(name: str, steps: Sequence[Step]) -> list[Any]:
    """Run a round's steps in this process, one after the other."""
    return [step.run() for step in steps]


def _screen(sample: Sample, untested_rows: int) -> Floats:
    """Return each series' score, which is under 1 if it should have networks of its own.

    With `untested_rows` of 0 every series gets them. Otherwise those of so many rows do, unless they are like demand.
    """
    scores = np.full(len(sample.sent.ids), np.inf)
    for number in range(len(scores)):
        if (series := as_sent(sample.sent, number).series) is None:
            continue
        try:
            check(series, sample.options)
            if len(series) >= untested_rows and not (untested_rows and _is_like_demand(series)):
                scores[number] = 0
            elif len(series) >= SCREENED_ROWS:
                scores[number] = nonlinearity_score(series)
        except InputError:
            continue
    return scores


def _is_like_demand(series: Series) -> bool:
    """Return whether a series goes by the calendar or counts events, as sales do. Such series gain from each other.

    Any other may be a plant or a noisy chaotic system, which the quick test can miss.
    """
    target, calendar = series.values[:, 0], series.calendar
    is_daily_or_slower = calendar is not None and calendar.shortest_step >= DAY
    return is_daily_or_slower or bool(series.schema.holidays) or (target.min() == 0 and is_whole(target))


def _train(sample: Sample, target: int) -> tuple[Any, ...]:
    return train_shared_network(sample.training_sets[target])


def _backtest(sample: Sample, target: int) -> tuple[Any, ...]:
    return backtest_network(sample.training_sets[target])


_WORK: dict[str, Callable[[Sample, int], Any]] = {"screen": _screen, "train": _train, "backtest": _backtest}
