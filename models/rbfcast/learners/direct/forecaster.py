"""Forecasting one series with a direct network, which may be its own or a whole panel's."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.learners.direct.features import STATE_COLUMNS, Windows, describe
from rbfcast.learners.direct.profile import Profiles, SeriesProfile
from rbfcast.learners.direct.regressors import Regressors
from rbfcast.learners.event_shares import shares_of_events
from rbfcast.learners.forecaster import Forecaster
from rbfcast.rbf.metric_learning import MetricNetwork

MEDIAN_OUTPUT, MEAN_OUTPUT, FIRST_QUANTILE = range(3)  # Each quantile's output is its distance from the median.
_FIRST_STATE = STATE_COLUMNS.start
_CHUNK_SAMPLES = 1500  # so that the hidden layer's responses stay in the processor's cache
_NARROWEST = 0.1  # of a quantile's usual distance from the median
_STRANGE = 0.3  # ranges beyond the states that it learnt from, at which it no longer narrows an interval
_SHORT_ROWS = 14  # below which a window cannot show its own scale
_SHORT_WIDENING = 2.5  # times the usual scale, that the shortest windows get at least


class Outputs(NamedTuple):
    center: Floats  # (windows, leads): the median or, of an intermittent series, the mean
    table: Floats  # (quantiles, windows, leads), rising from row to row


@dataclass(frozen=True, eq=False)
class DirectNetwork:
    """Maps a window's features at one lead to how far the truth lies from the base, in units of the scale."""

    regressors: Regressors
    network: MetricNetwork
    usual: Floats  # each quantile's distance from the median, over all samples
    reach: int  # the leads that it learnt. Beyond them, as in any state that it has not met, it gives way to the base
    share: float  # of the median's correction that it keeps, by the evidence for it
    familiar: Floats  # scales the centered features, so that nearly all that it learnt from have a length under 1
    state_range: Floats  # (low and high, STATE) of nearly all samples. It holds states within that
    usual_scale: float  # the median over the samples

    def __call__(self, windows: Windows, leads: Integers) -> Outputs:
        """Forecast the `leads` (windows, leads) after each window, in the units of its values."""
        center, table = np.empty(leads.shape), np.empty((len(self.usual), *leads.shape))
        count = max(_CHUNK_SAMPLES // max(leads.shape[1], 1), 1)
        for start in range(0, len(leads) if leads.size else 0, count):
            rows = slice(start, start + count)
            center[rows], table[:, rows] = self._outputs(windows.take(rows), leads[rows])
        return Outputs(center, table)

    @cached_property
    def without_quantiles(self) -> "DirectNetwork":
        """The network with an empty table, which takes two thirds of the time."""
        metric = self.network
        hidden = replace(metric.network, weights=metric.network.weights[:, :FIRST_QUANTILE].copy())
        metric = replace(metric, network=hidden, linear=metric.linear[:, :FIRST_QUANTILE].copy())
        return replace(self, network=metric, usual=self.usual[:0])

    def _outputs(self, windows: Windows, leads: Integers) -> Outputs:
        base, scale, features = describe(windows, leads, self.regressors.prior, self.reach)
        features = features.reshape(leads.size, -1)
        novelty, strangeness = _hold_states(features, self.network.center, self.familiar, self.state_range)
        outputs = self.network(features)
        trust = np.minimum(self.reach / (leads + 1), 1) / np.maximum(novelty.reshape(leads.shape), 1) ** 2
        corrections = outputs[:, :FIRST_QUANTILE].T.reshape(-1, *leads.shape)
        median, mean = base + scale * trust * corrections
        narrowest = np.interp(strangeness, (0, _STRANGE), (_NARROWEST, 1))
        shortness = (1 - np.diff(windows.bounds) / _SHORT_ROWS).clip(0).repeat(leads.shape[1])
        least = _SHORT_WIDENING * shortness * self.usual_scale
        table = _quantile_table(outputs, self.usual, narrowest, least, median.ravel(), scale.ravel())
        return Outputs(np.where(windows.kinds[:, 1:], mean, median), table.reshape(len(table), *leads.shape))


@compiled
def _hold_states(features: Floats, center: Floats, familiar: Floats, state_range: Floats) -> tuple[Floats, Floats]:
    """Clip each sample's states to their range. Return its novelty, and by how many ranges a state lay outside."""
    novelty, strangeness = np.empty(len(features)), np.empty(len(features))
    for sample in range(len(features)):
        squares, farthest = 0.0, 0.0
        for column in range(len(center)):
            squares += ((features[sample, column] - center[column]) * familiar[column]) ** 2
        for state in range(state_range.shape[1]):
            low, high = state_range[0, state], state_range[1, state]
            value = features[sample, _FIRST_STATE + state]
            if value < low or value > high:
                features[sample, _FIRST_STATE + state] = min(max(value, low), high)
                farthest = max(farthest, max(low - value, value - high) / max(high - low, 0.5))
        novelty[sample], strangeness[sample] = squares, farthest
    return novelty, strangeness


@compiled
def _quantile_table(
    outputs: Floats, usual: Floats, narrowest: Floats, least: Floats, medians: Floats, scales: Floats
) -> Floats:
    """Return the rising quantiles (quantiles, samples) about the medians.

    A quantile's `usual` distance times `narrowest` is its least one in scales, and times `least` in the values' units.
    """
    table, offsets = np.empty((len(usual), len(outputs))), np.empty(len(usual))
    for sample in range(len(outputs)):
        for quantile in range(len(usual)):
            offset = _beyond(outputs[sample, FIRST_QUANTILE + quantile], narrowest[sample], usual[quantile])
            rank = quantile  # an insertion sort, as they seldom cross
            while rank > 0 and offsets[rank - 1] > offset:
                offsets[rank] = offsets[rank - 1]
                rank -= 1
            offsets[rank] = offset
        for quantile in range(len(usual)):
            offset = _beyond(offsets[quantile] * scales[sample], least[sample], usual[quantile])
            table[quantile, sample] = medians[sample] + offset
    return table


@compiled
def _beyond(offset: float, share: float, usual: float) -> float:
    """Return an offset from the median that lies on the side of the usual one, and at least at this share of it."""
    if usual > 0:
        return max(offset, share * usual)
    return min(offset, share * usual) if usual < 0 else 0.0


@dataclass(frozen=True, eq=False)
class DirectForecaster(Forecaster):
    """Forecasts the first variable. Covariates keep their last values, as no other forecast depends on that."""

    network: DirectNetwork
    profile: SeriesProfile
    predicted: int  # how many of the first columns are not inputs
    rows: int  # of the window
    _latest: dict[str, tuple[ForecastBatch, Outputs]] = field(default_factory=dict, init=False)

    def roll(self, batch: ForecastBatch) -> Floats:
        return self._with_target(batch, self._forecast(batch).center)

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats:
        center, table = self._forecast(batch)
        return self._with_target(batch, np.concatenate([center, table[:, 0]]))

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        batch = batch.recent(self.memory + count)
        paths = batch.past[:, -count:].copy()
        paths[..., 0] = self.hindcast_as(batch, self.profile.stacked, count, self.rows)
        return paths

    def hindcast_as(self, batch: ForecastBatch, profiles: Profiles, count: int, rows: int | Integers) -> Floats:
        """Return the target's `hindcast` (pasts, count), with each past's own profile and `rows` of its window."""
        origins = np.arange(batch.known - count, batch.known)[None].clip(1).repeat(len(batch.past), axis=0)
        return self._outputs(batch, profiles, batch.past, origins, np.arange(1), rows).center.reshape(origins.shape)

    def describe(self) -> list[NetworkReport]:
        network, response = self.network, self.network.regressors.response
        report = NetworkReport(
            method="direct",
            dimension=self.rows,
            delay=1,
            lead=1,
            centers=len(network.network.network.units),
            basis=network.network.network.units.shape,
            transform="log" if self.profile.relative else None,
            seasons=[int(period) if period % 1 == 0 else period for period in self.profile.periods],
            outputs=network.reach,
        )
        if response:
            report["response_centers"] = len(response.network.network.units)
        return [report]

    @cached_property
    def memory(self) -> int:
        return self.rows + self.network.regressors.memory

    @property
    def least_history(self) -> int:
        return min(self.rows, max(2 * round(min(self.profile.periods, default=0)), 8))

    @property
    def nbytes(self) -> int:
        response = self.network.regressors.response
        return self.network.network.nbytes + (response.network.nbytes if response else 0)

    @cached_property
    def reads(self) -> frozenset[int]:
        flags = self.profile.closures.flags if self.profile.closures else ()
        return frozenset([0, *self.network.regressors.columns, *(self.predicted + column for column, _ in flags)])

    def find_phases(self, batch: ForecastBatch) -> Phases:
        if not (seasons := self.network.regressors.seasons):
            return {}
        recent = self.profile.scaled(batch.past[0, batch.absent[0] :])[:, 0]
        shift = seasons[-1].best_phase(recent) + len(recent) - int(batch.origins[0])
        return dict.fromkeys(self.profile.periods, shift)

    def without_events(self) -> "DirectForecaster":
        if not self.network.regressors.effects:
            return self
        return _WithoutEvents(self.network, self.profile, self.predicted, self.rows)

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        return self.event_shares_as(batch, self.profile.stacked)

    def event_shares_as(self, batch: ForecastBatch, profiles: Profiles) -> dict[str, Floats]:
        """Return `event_shares` for pasts with the profile in the same row."""
        regressors = self.network.regressors
        if not (regressors.effects and regressors.calendar and profiles.are_dated.any()):
            return {}
        positions = batch.origins[:, None] + profiles.offsets + np.arange(batch.steps)
        return shares_of_events(regressors.effects, regressors.calendar, positions)

    def _forecast(self, batch: ForecastBatch) -> Outputs:
        """Return the outputs for a batch. Those of one past are kept, as its quantiles are asked for next."""
        latest = self._latest.get("batch")
        if latest is None or latest[0] is not batch:
            recent = batch.recent(min(self.memory, batch.known - int(batch.absent.min())))
            latest = batch, self.forecast_as(recent, self.profile.stacked)
            if len(batch.origins) == 1:
                self._latest["batch"] = latest
        return latest[1]

    def forecast_as(self, batch: ForecastBatch, profiles: Profiles) -> Outputs:
        """Forecast each past of the batch as a series with the profile in the same row."""
        return self.outputs_within(batch, profiles, np.full((len(batch.past), 1), batch.known), np.arange(batch.steps))

    def outputs_within(self, batch: ForecastBatch, profiles: Profiles, origins: Integers, leads: Integers) -> Outputs:
        """Forecast some leads, which count from 0, from the rows `origins` (pasts, windows) within each past."""
        return self._outputs(batch, profiles, np.concatenate([batch.past, batch.future], axis=1), origins, leads)

    def _outputs(
        self,
        batch: ForecastBatch,
        profiles: Profiles,
        values: Floats,
        origins: Integers,
        leads: Integers,
        window: int | Integers | None = None,
    ) -> Outputs:
        """Forecast from the rows `origins` (pasts, windows) of `values`, which begin with the batch's pasts."""
        regressors, (pasts, length, _) = self.network.regressors, values.shape
        positions = (batch.origins - batch.known)[:, None] + np.arange(length)
        scaled = (values - profiles.zeros) / profiles.sizes
        columns = self._regressors(scaled, positions + profiles.offsets, batch, profiles)
        targets, first, closed = scaled[..., 0].copy(), batch.absent.copy(), np.zeros(positions.shape, bool)
        if not batch.observed.all():  # Beside a filled input, the target would show an error that is not its own.
            inputs = [column for column in regressors.columns if column >= self.predicted]
            whole = np.asarray(batch.observed[..., [0, *inputs]].all(axis=2))
            whole |= batch.observed[..., 0] & (targets[:, : batch.known] == 0)  # A step without sales has no row.
            real = np.where(whole.any(axis=1, keepdims=True), whole, batch.observed[..., 0])
            targets[:, : batch.known][~real] = np.nan
        for row, profile in enumerate(profiles.each):
            rows = slice(row, None if len(profiles.each) == 1 else row + 1)
            if profile.outliers:
                targets[rows][np.isin(positions[rows], profile.outliers)] = np.nan
            if profile.closures:
                closed[rows] = profile.closed(positions[rows], values[rows, :, self.predicted :], batch.phases)
            if profile.begins is not None:
                first[rows] = np.maximum(first[rows], profile.begins - positions[rows, 0])
        targets[closed] = np.nan
        firsts = np.minimum(
            np.maximum(origins - (self.rows if window is None else window), first[:, None]), origins - 1
        )
        bounds = (np.stack([firsts, origins], axis=-1) + length * np.arange(pasts)[:, None, None]).reshape(-1, 2)
        each = len(bounds) // len(profiles.each)
        periods, kinds = profiles.periods.repeat(each, axis=0), profiles.kinds.repeat(each, axis=0)
        windows = Windows(
            targets.ravel(), np.ascontiguousarray(columns.reshape(targets.size, -1)), bounds, periods, kinds
        )
        center, table = self.network(windows, leads[None].repeat(len(bounds), axis=0))
        sizes = profiles.sizes[..., 0].repeat(each, axis=0) * ~closed.ravel()[bounds[:, 1:] + leads]
        zeros = profiles.zeros[..., 0].repeat(each, axis=0)
        table *= sizes
        table += zeros
        return Outputs(center * sizes + zeros, table)

    def _regressors(self, scaled: Floats, positions: Integers, batch: ForecastBatch, profiles: Profiles) -> Floats:
        return self.network.regressors.at(scaled, positions, batch.phases, profiles)

    def _with_target(self, batch: ForecastBatch, target: Floats) -> Floats:
        paths = np.empty((len(target), *batch.future.shape[1:]))
        paths[:] = batch.future
        paths[..., 1 : self.predicted] = batch.past[:, -1:, 1 : self.predicted]
        paths[..., 0] = target
        return paths


class _WithoutEvents(DirectForecaster):
    """Takes every step ahead for an ordinary one."""

    def _regressors(self, scaled: Floats, positions: Integers, batch: ForecastBatch, profiles: Profiles) -> Floats:
        columns = super()._regressors(scaled, positions, batch, profiles)
        column = 1 if self.network.regressors.shares_seasons else 0
        columns[:, batch.known :, column] = 0
        return columns


def forecaster_of(network: DirectNetwork, profile: SeriesProfile, predicted: int) -> DirectForecaster:
    """Return the forecaster that reads the whole window which the series' periods call for."""
    return DirectForecaster(network, profile, predicted, profile.rows)
