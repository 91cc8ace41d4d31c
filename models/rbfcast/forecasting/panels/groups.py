"""Answering questions about a panel's series, or about their sums by id columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rbfcast.core.errors import counted, listed
from rbfcast.core.keys import joined_id, keys_of
from rbfcast.core.notices import Notice
from rbfcast.core.options.questions import ALL, Questions
from rbfcast.core.series import Series
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.panels.data import PanelSeries, PanelShared
from rbfcast.forecasting.panels.ends import end_time, steps_until
from rbfcast.forecasting.panels.global_model import shares_step
from rbfcast.forecasting.panels.shared_errors import shared_shares, shock_names
from rbfcast.forecasting.questions.answers import Answerer, Member

_MOST_BEHIND = 1000  # steps by which a series of a group may end before the latest

Ready = Mapping[str, tuple[PanelSeries, FutureInputs]]
"""By id, the series that can be forecast, each with its history and plan."""


class Grouping:
    """Which answer each series is a part of."""

    def __init__(self, by: Sequence[str], key_names: Sequence[str], ids: Sequence[str]) -> None:
        self.key_names = tuple(name for name in by if name != ALL) if by else tuple(key_names)
        """The id columns of the answers."""
        self.group_of = {name: self._group(name, key_names) if by else name for name in ids}
        self.grand_total: str | None = None
        """The id of the sum of all series, if that is asked for."""
        if ALL in by:
            self.grand_total = ALL
            while self.key_names and self.grand_total in self.group_of.values():
                self.grand_total = f"({self.grand_total})"

    def _group(self, id: str, key_names: Sequence[str]) -> str:
        if not self.key_names:
            return ALL
        keys = keys_of(id, key_names)
        return joined_id([keys[name] for name in self.key_names])

    def with_failures(self, answers: dict[str, Forecast], failed: Sequence[str]) -> dict[str, Forecast]:
        """Return the answers with a warning for each group that lacks some of these series."""
        missing = defaultdict[str | None, list[str]](list)
        for name in failed:
            for group in {self.group_of[name], self.grand_total}:
                missing[group].append(name)
        answers = dict(answers)
        for group in answers.keys() & missing.keys():
            names = missing[group]
            message = f"The sum leaves out {len(names):,} series with no forecast: {listed(names)}."
            warnings = (Notice("incomplete_group", message), *answers[group].warnings)
            answers[group] = replace(answers[group], warnings=warnings)
        return answers


def steps_behind(histories: Mapping[str, Series], shared: PanelShared, failed: dict[str, Notice]) -> dict[str, int]:
    """Return how many steps each series ends before the latest. One that cannot join the others goes into `failed`."""
    alike = {name: history for name, history in histories.items() if shares_step(history, shared.calendar)}
    if not alike:  # New history may have another step than the fit's.
        calendar = next(iter(histories.values())).calendar if histories else None
        alike = {name: history for name, history in histories.items() if shares_step(history, calendar)}
    latest = max((time for history in alike.values() if (time := end_time(history)) is not None), default=None)
    behind = {}
    for name in histories:
        if name not in alike:
            failed[name] = Notice("step_mismatch", "its step is not that of the others, so they cannot be summed")
        elif (steps := steps_until(alike[name], latest)) > _MOST_BEHIND:
            message = (
                f"it ends {counted(steps, 'step')} before the latest series; the limit in a sum is {_MOST_BEHIND:,}"
            )
            failed[name] = Notice("ended_early", message)
        else:
            behind[name] = max(steps, 0)
    return behind


def answer_panel(
    ready: Ready,
    behind: Mapping[str, int],
    forecast: Callable[[Sequence[str], int], Mapping[str, Forecast]],
    shared: PanelShared,
    grouping: Grouping,
    questions: Questions,
    answerer: Answerer,
) -> dict[str, Forecast]:
    """Return the answers about the series in `behind`. `forecast` gives so many steps of those that it can."""
    key_names, group_of = shared.schema.key_names, grouping.group_of
    shares = [np.empty(0)] * shared.schema.targets
    if questions.by:
        shares = shared_shares([ready[name][0] for name in behind], behind, shared, answerer.steps)
    by_group = defaultdict[str, list[str]](list)
    for name in behind:
        by_group[group_of[name]].append(name)
    ids = [name for names in by_group.values() for name in names]

    def blocks() -> Iterator[list[Member]]:
        for block in answerer.blocks([group_of[name] for name in ids]):
            by_delay = defaultdict[int, list[str]](list)
            for name in ids[block]:
                by_delay[behind[name]].append(name)
            found = dict[str, Forecast]()
            for delay, names in by_delay.items():
                size = max(len(ids[block]) * answerer.steps // (delay + answerer.steps), 1)
                for start in range(0, len(names), size):
                    longer = forecast(names[start : start + size], delay + answerer.steps)
                    found |= {name: _after(item, delay) for name, item in longer.items()}
            yield [
                Member(name, group_of[name], found[name], shock_names(name, key_names) if questions.by else ())
                for name in ids[block]
                if name in found
            ]

    return answerer.answers(blocks(), shares, grouping.grand_total if grouping.key_names else None)


def _after(forecast: Forecast, delay: int) -> Forecast:
    """Return a copy of what a sum needs of a forecast, without its first steps."""
    if not delay:
        return forecast
    targets = [
        replace(
            target,
            forecast=target.forecast[delay:].copy(),
            components={name: values[delay:].copy() for name, values in target.components.items()},
            distribution=target.distribution and target.distribution.after(delay),
        )
        for target in forecast.targets
    ]
    return replace(forecast, timestamps=forecast.timestamps and forecast.timestamps[delay:]).with_targets(targets)
