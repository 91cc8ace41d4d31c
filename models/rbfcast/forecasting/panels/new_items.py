"""Forecasting an item with no history, or a value or two, from its peers: the series that share a key with it.

With one id column, or where no series shares a key, the whole panel is its peers.
Its level comes from a model of all series' levels by their keys, and from its own values. Its season, its answer to
inputs and its noise are those of some peers, each forecast under the item's plan and divided by its own level.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.errors import InputError, counted
from rbfcast.core.keys import caseless, split_id
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_HORIZON
from rbfcast.core.options.questions import NO_QUESTIONS, Questions
from rbfcast.core.series import Series
from rbfcast.forecasting.forecast import Forecast, Target, timestamps_after
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.panels.data import PanelSeries
from rbfcast.forecasting.panels.drawn import DRAWS, drawn_target, with_draws
from rbfcast.forecasting.panels.ends import end_time, steps_until
from rbfcast.forecasting.panels.global_model import LEAST_VALUES, shares_step
from rbfcast.forecasting.panels.index import MOST_SUGGESTIONS, PanelIndex, suggestion
from rbfcast.forecasting.panels.key_effects import KeyEffects
from rbfcast.forecasting.panels.members import pooled, values_in
from rbfcast.forecasting.questions.components import Components
from rbfcast.reading.plans import Plan
from rbfcast.reading.times.alignment import nearest_steps, to_model_clock
from rbfcast.uncertainty.draws import RandomStream

_PEERS = 6  # that are forecast, for each id column
_LEVELS_BY_KEY, _OTHER_LEVELS = 100, 2000  # series whose levels are modelled: with each of its keys, and any others
_LEVEL_ROWS = 28  # the latest, or a whole cycle if that is longer
_DORMANT = 0.05  # of its usual size: a series whose level is lower is no example
_PEER_PATHS = 60
_MOST_BEHIND = 1000  # steps by which a peer may end before the item's first
_FREEDOM = 5  # of Student's t, for the item's level and for its values about that
_LEAST_NOISE = 0.02  # of the level


class _Shape(NamedTuple):
    """One peer's forecast over its level, from the item's first row on."""

    center: Floats  # (targets, steps)
    paths: Floats  # (targets, paths, steps)
    components: list[Components]  # of each target, if they are asked for


@dataclass(frozen=True, eq=False)
class NewItems:
    """Forecasts the new items of one request, which share the work on their peers."""

    index: PanelIndex
    questions: Questions = NO_QUESTIONS
    _members: dict[str, PanelSeries] = field(default_factory=dict)
    _hints: dict[str, str] = field(default_factory=dict)
    _levels: dict[str, Floats | None] = field(default_factory=dict)
    _shapes: dict[tuple[object, ...], _Shape | None] = field(default_factory=dict)

    def has_peers(self, name: str) -> bool:
        """Return whether an unknown id may be a new item: it is no respelling and, of several keys, shares one."""
        if self._spelling(name) in self._spellings:
            return False
        return not self._keys(name) or any(self._same_key(name))

    def blank_history(self, name: str, plan: Plan | None) -> Series:
        """Return one empty row before the start of an item with no history: its plan's, or else its peers' end."""
        peers = [series for names in self._sharing(name) for series in self._series(names[:_LEVELS_BY_KEY]) if series]
        if not peers:
            raise _no_peers_error()
        latest = max(peers, key=lambda series: end_time(series) or 0)
        calendar = latest.calendar and latest.calendar.moved(latest.trailing)
        if calendar and plan and plan.stamps and not latest.schema.reading.get("frequency"):
            first = int(nearest_steps(to_model_clock(plan.stamps, calendar), calendar)[0].min())
            calendar = calendar.moved(max(first - 1, 0))
        values = latest.values[-1:].copy()
        return Series(values, np.zeros(values.shape, bool), latest.schema, calendar)

    def forecast(
        self, name: str, future_inputs: FutureInputs, horizon: int, levels: list[float], count: int
    ) -> Forecast:
        """Forecast one item, whose history is blank or has a value or two."""
        history = future_inputs.history
        schema = history.schema
        inputs, notices = future_inputs.inputs(horizon)
        known = history if history.observed.any() else None
        past = history.values[: len(known or ())]
        plan = np.vstack([past[:, schema.predicted :], inputs])
        groups = [self._peer_shapes(names, history, len(past), plan) for names in self._sharing(name)]
        if not (shapes := [shape for group in groups for shape in group]):
            raise _no_peers_error()
        weights = _peer_weights([group for group in groups if group])
        actual = np.where(history.observed, history.values, np.nan)[: len(past)]
        targets = [
            self._target(name, target, shapes, weights, actual[:, target], horizon, levels, count)
            for target in range(schema.targets)
        ]
        has = f"only {counted(values_in(known), 'value')}" if known else "no history"
        if not known and len(self._hints) < MOST_SUGGESTIONS:
            self._hints[name] = suggestion(name, self.index.ids)
        source = "the other series"
        if any(self._same_key(name)):
            keys = (key for key, group in zip(schema.key_names, groups, strict=True) if group)
            source = f"series with the same {' or '.join(keys)}"
        message = f"It has {has}, so its level, season and effects are borrowed from {source}"
        warnings = (Notice("new_item", message + (self._hints.get(name) or ".")), *notices)
        return Forecast(targets[0].forecast, timestamps_after(history, horizon), (), warnings).with_targets(targets)

    def _target(
        self,
        name: str,
        target: int,
        shapes: list[_Shape],
        weights: Floats,
        actual: Floats,
        horizon: int,
        levels: list[float],
        count: int,
    ) -> Target:
        shared = self.index.fitted.shared
        center = weights @ np.array([shape.center[target] for shape in shapes])
        paths = np.vstack([shape.paths[target] for shape in shapes])
        chances = np.repeat(weights, _PEER_PATHS) / _PEER_PATHS
        deviations = np.sqrt(chances @ np.square(paths - center)).clip(_LEAST_NOISE)
        examples = [series.values[:, target] for series in self._series(self._examples(name)[:_PEERS]) if series]
        is_count = all(not (values % 1).any() and values.min() >= 0 for values in examples)
        candidates, belief = self._level_belief(name, target, actual, center, deviations, is_count)
        random = RandomStream(name).generator(target)
        size = max(count, DRAWS)
        draws = paths[random.choice(len(paths), size, p=chances), -horizon:]
        draws = draws * random.permutation(_quantiles(candidates, belief, (np.arange(size) + 0.5) / size))[:, None]
        if is_count:
            draws = np.floor(draws + random.random(draws.shape))
        is_intermittent = np.mean(np.concatenate(examples) == 0) > 0.05  # Its mean is wanted, as theirs is.
        level = _quantiles(candidates, belief, np.array([0.5]))[0]
        if is_intermittent:
            level = _quantiles(candidates, belief, (np.arange(20) + 0.5) / 20).mean()
        bounds = shared.options.minimum, shared.options.maximum
        low, high = -np.inf if bounds[0] is None else bounds[0], np.inf if bounds[1] is None else bounds[1]
        forecast = (level * center[-horizon:]).clip(low, high)
        draws = draws.clip(low, high)
        drawn = drawn_target(shared.schema.variables[target].name, forecast, draws, levels, count)
        if not self.questions:
            return drawn
        components = Components()
        for weight, shape in zip(weights, shapes, strict=True):
            for part, values in shape.components[target].items():
                components[part] = components.get(part, 0) + level * weight * values[-horizon:]
        return replace(with_draws(drawn, draws, bool(is_intermittent)), components=components)

    def _level_belief(
        self, name: str, target: int, actual: Floats, center: Floats, deviations: Floats, is_count: bool
    ) -> tuple[Floats, Floats]:
        """Return rising levels that the item may have, and the chance of each, given its keys and its values."""
        names = self._examples(name)
        logs = np.log([level[target] for other in names if (level := self._level(other)) is not None])
        effects = KeyEffects.of([self._keys(other) for other in names], logs, np.zeros(len(logs)))
        expected, variance = effects.predict(self._keys(name))
        deviation = max(np.sqrt(variance), _LEAST_NOISE, 1 / len(logs))
        rows = np.flatnonzero(~np.isnan(actual))
        shown = [np.log(ratio) for row in rows if center[row] and (ratio := actual[row] / center[row]) > 0]
        # Student's tail in logs has no mean, so sizes far beyond any that was seen would decide the item's.
        highest = np.clip(logs.max(), expected + 2 * deviation, expected + 5 * deviation)
        grid = np.linspace(min([expected - 5 * deviation, *shown]) - 0.5, max([highest, *shown]) + 0.5, 2000)
        candidates = np.exp(grid.clip(-600, 600))
        log_belief = _log_student((grid - expected) / deviation)
        for row in rows:
            noise = candidates * deviations[row]
            if is_count:  # A small count is at least as uncertain as Poisson's.
                noise = np.maximum(noise, np.sqrt(candidates * abs(center[row]) + 0.1))
            log_belief += _log_student((actual[row] - candidates * center[row]) / noise) - np.log(noise)
        belief = np.exp(log_belief - log_belief.max())
        return candidates, belief / belief.sum()

    def _peer_shapes(self, names: list[str], history: Series, known: int, plan: Floats) -> list[_Shape]:
        active = [name for name in names[:_LEVELS_BY_KEY] if self._level(name) is not None]
        shapes = []
        for number in spread_evenly(len(active), _PEERS).tolist():
            key = active[number], history.calendar, known, len(plan), plan.tobytes()
            if key not in self._shapes:
                self._shapes[key] = self._shape(active[number], history, known, plan)
            shapes.append(self._shapes[key])
        return [shape for shape in shapes if shape is not None]

    def _shape(self, name: str, history: Series, known: int, plan: Floats) -> _Shape | None:
        """Forecast a peer from before the item's `known` rows, under the item's inputs; None if it cannot be."""
        shared = self.index.fitted.shared
        (series,), level = self._series([name]), self._level(name)
        assert series is not None and level is not None
        if not shares_step(series, history.calendar):
            return None
        series = replace(series, trailing=0, future=None, repairs=())
        behind = -known
        if history.calendar:
            behind += steps_until(series, end_time(replace(history, trailing=0)))
        if behind > _MOST_BEHIND or len(series) + behind < LEAST_VALUES or behind + len(plan) > MAX_HORIZON:
            return None
        series = series.head(len(series) + min(behind, 0))
        if (member := pooled(PanelSeries(name, series), shared)).error:
            return None
        sent = slice(shared.schema.predicted, shared.schema.sent)
        given = plan[:, : sent.stop - sent.start]
        # An input whose size goes by each series, as a price does, is put at the peer's own.
        own_size = np.abs(given).mean(axis=0)
        is_relative = np.isnan(shared.global_models[0].conventions.sizes[sent]) & (own_size > 0)
        peer_size = np.abs(series.values[-_LEVEL_ROWS:, sent]).mean(axis=0)
        given = given * np.divide(peer_size, own_size, out=np.ones(len(own_size)), where=is_relative)
        waiting = np.tile(np.median(series.values[-_LEVEL_ROWS:, sent], axis=0), (max(behind, 0), 1))
        ahead = FutureInputs(series, np.vstack([waiting, given]))
        try:
            asked = Questions(explain=self.questions.explain)
            steps = len(waiting) + len(plan)
            forecast = self.index.models.forecast(member, ahead, steps, [], _PEER_PATHS + 1, questions=asked)
        except InputError:
            return None
        paths = np.array([target.paths for target in forecast.targets])[..., len(waiting) :] / level[:, None, None]
        components = [
            {part: values / size for part, values in target.components.items()}
            for target, size in zip(forecast.targets, level, strict=True)
        ]
        return _Shape(paths[:, 0], paths[:, 1:], components)

    def _examples(self, name: str) -> list[str]:
        """Return the ids whose levels tell of this item's, its peers first."""
        peers = [other for names in self._sharing(name) for other in names[:_LEVELS_BY_KEY]]
        examples = list(dict.fromkeys([*peers, *islice(self.index.ids, _OTHER_LEVELS)]))
        self._series(examples)
        return [other for other in examples if self._level(other) is not None]

    def _level(self, name: str) -> Floats | None:
        """Return the recent mean size of each of a series' targets; None if it is itself new, or is dormant."""
        if name not in self._levels:
            self._levels[name] = None
            if series := self._series([name])[0]:
                sizes = np.abs(series.values[:, : series.schema.targets])
                periods = self.index.fitted.shared.global_models[0].conventions.periods
                level = sizes[-max(_LEVEL_ROWS, round(max(periods, default=0))) :].mean(axis=0)
                if (level > _DORMANT * sizes.mean(axis=0)).all():
                    self._levels[name] = level
        return self._levels[name]

    def _series(self, names: Sequence[str]) -> list[Series | None]:
        """Return the series with these ids, and None for each that has no model."""
        if unread := [name for name in names if name not in self._members]:
            self._members.update(zip(unread, self.index.current(unread), strict=True))
        return [None if self._members[name].error else self._members[name].series for name in names]

    def _sharing(self, name: str) -> list[list[str]]:
        """Return the peers by each id column, or else some from the whole panel."""
        groups = self._same_key(name)
        return groups if any(groups) else [[other for other in self._any_peers if other != name]]

    def _same_key(self, name: str) -> list[list[str]]:
        """Return the other ids that share each of this id's keys."""
        return [[other for other in self._by_key.get(key, ()) if other != name] for key in enumerate(self._keys(name))]

    def _keys(self, name: str) -> tuple[str, ...]:
        """Return the keys that other series may share. The value of a lone id column is none."""
        return split_id(name) if len(self.index.fitted.shared.schema.key_names) > 1 else ()

    def _spelling(self, name: str) -> str:
        """Return an id without its case and, if it is a lone key, without its spaces and punctuation."""
        return caseless(name) if self._keys(name) else "".join(filter(str.isalnum, caseless(name)))

    @cached_property
    def _spellings(self) -> set[str]:
        return {self._spelling(name) for name in self.index.ids}

    @cached_property
    def _any_peers(self) -> list[str]:
        ids = list(self.index.ids)
        return [ids[number] for number in spread_evenly(len(ids), _LEVELS_BY_KEY)]

    @cached_property
    def _by_key(self) -> dict[tuple[int, str], list[str]]:
        groups = defaultdict[tuple[int, str], list[str]](list)
        for name in self.index.ids:
            for key in enumerate(self._keys(name)):
                groups[key].append(name)
        return groups


def _peer_weights(groups: list[list[_Shape]]) -> Floats:
    """Return a weight for each peer. Those of an id column count more the better they agree with one another."""
    centers = [np.array([shape.center[0] for shape in group]) for group in groups]
    centers = [rows / (np.abs(rows).mean(axis=1, keepdims=True) + 1e-12) for rows in centers]
    overall = np.vstack(centers).var(axis=0).mean() + 1e-12
    spreads = np.array([(len(rows) * rows.var(axis=0).mean() / overall + 0.5) / (len(rows) - 0.5) for rows in centers])
    counts = [len(rows) for rows in centers]
    weights = np.repeat(spreads**-2 / counts, counts)
    return np.asarray(weights / weights.sum())


def _quantiles(values: Floats, chances: Floats, shares: Floats) -> Floats:
    return np.asarray(np.interp(shares, np.cumsum(chances) - chances / 2, values))


def _log_student(scores: Floats) -> Floats:
    return np.asarray(-(_FREEDOM + 1) * np.log(np.hypot(1, scores / np.sqrt(_FREEDOM))))


def _no_peers_error() -> InputError:
    return InputError(
        f"it has under {LEAST_VALUES} values, and no series like it has a recent history to borrow from; send more",
        "series_too_short",
    )
