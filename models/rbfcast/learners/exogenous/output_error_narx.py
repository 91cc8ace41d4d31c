"""System identification of a plant: a NARX model of one output, trained on its simulation error."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.embedding import Embedding, Taps
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.preprocessing.cross_correlation import dead_times
from rbfcast.rbf.centers.clustering import cluster
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.output_error import Parameters, Prior, Records, train

_RUNS = (1, 6, 30, 150, 600)  # steps simulated from each start. Short runs find the basin, and long ones what counts
_LEAST_RUNS = 3  # with fewer, the model could lean on the one start that it knows
_LINEAR_STIFFNESS = 2.0  # of the prior on linear weights: large ones that nearly cancel make a simulation ring
_MAX_PIECE_ROWS = 3000  # in each of the pieces of a long record
_TRAINING_MARGIN = 2.0  # ranges beyond the training range that the output may go in training
_FORECAST_MARGIN = 1000.0  # and in a forecast


@dataclass(frozen=True)
class OutputErrorNarx(Learner):
    """An output-error NARX model, for a series of one target and inputs. With no units it is linear."""

    lags: int  # of the output
    input_lags: int  # of each input, from its dead time on
    horizon: int
    units: int = 0
    rank: int = 2  # axes of the state that the units see
    integrating: bool = False  # whether it sees only changes of the output, and predicts the next
    rows: int = 6000  # to learn from, at most
    steps: int = 25  # of descent for each length of run
    seed: int = 0

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        taps = self._taps(series)
        offset = series.values.mean(axis=0)
        scale = series.deviations
        values = (series.values - offset) / scale
        starts, length = self._stretches(series, taps.reach)
        ends = series.run_around(starts)[1][:, None]
        times = starts[:, None] + np.arange(length)
        in_run = times < ends
        times = np.minimum(times, ends - 1)
        every_state = taps.states(values, times.ravel())
        states = every_state[in_run.ravel()]
        basis = np.eye(len(taps))
        carried = np.zeros(len(taps))
        if self.integrating:
            carried[0] = 1
            basis[0, : self.lags] = -1
            basis = basis[:, 1:]
        features = states @ basis
        variances, axes = np.linalg.eigh(features.T @ features / len(states))
        whitening = basis @ axes / np.sqrt(variances.clip(1e-10))
        records = Records(
            values[np.hstack([starts[:, None] + np.arange(-self.lags, 0), times]), 0],
            series.observed_with([*range(values.shape[1])])[times] & in_run,
            (every_state[:, self.lags :] @ whitening[self.lags :]).reshape(*times.shape, -1),
            np.ascontiguousarray(whitening[: self.lags]),
            float(self.integrating),
            float(np.abs(values[:, 0]).max() + _TRAINING_MARGIN * np.ptp(values[:, 0]) + 1),
        )
        longest = max(min(self.horizon, times.size // _LEAST_RUNS, times.shape[1]), 1)
        runs = [*(run for run in _RUNS if 2 * run <= longest), longest]
        fitted = train(
            *self._initial_guess(states, whitening, values[times[in_run], 0] - states @ carried, taps),
            records,
            runs,
            self.steps,
        )

        linear, axes, centers, rates, weights = fitted.parts()
        predictor = Predictor.of(
            "plant",
            series.schema,
            Embedding(self.lags),
            taps=taps,
            linear=np.append(whitening @ linear[:-1] + carried, linear[-1])[:, None],
            network=Network(Units(centers, 1 / np.sqrt(2 * rates)), weights[:, None]),
            projection=whitening @ axes.T,
            offset=offset,
            scale=scale,
            input_lags=self.input_lags,
            integrating=self.integrating,
        )
        usual = RecursionLimits.around(series)
        room = _FORECAST_MARGIN * (usual.high - usual.low)
        return Recursion(predictor, RecursionLimits(usual.low - room, usual.high + room))

    def _stretches(self, series: Series, reach: int) -> tuple[Integers, int]:
        """Return the first row of each stretch that is simulated, and their length. Each starts within a run."""
        if series.joins:
            length = min(max(series.typical_run - reach, 1), _MAX_PIECE_ROWS)
            steps = series.rows_into_run - reach
            starts = np.flatnonzero((steps >= 0) & (steps % length == 0))
            return starts[spread_evenly(len(starts), max(self.rows // length, 1))], length
        count = min(len(series) - reach, self.rows)
        pieces = -(-count // _MAX_PIECE_ROWS) if count == self.rows and not self.integrating else 1
        return np.linspace(len(series) - count // pieces, reach, pieces).astype(np.int64), count // pieces

    def _taps(self, series: Series) -> Taps:
        delays = dead_times(series)[1:]
        ages = [np.arange(1, self.lags + 1), *(delay + np.arange(self.input_lags) for delay in delays)]
        return Taps(np.arange(len(ages)).repeat([len(lags) for lags in ages]), np.concatenate(ages))

    def _initial_guess(
        self, states: Floats, whitening: Floats, targets: Floats, taps: Taps
    ) -> tuple[Parameters, Prior]:
        """Return the starting parameters, a one-step linear fit with units of no weight, and the prior on them."""
        white = states @ whitening
        rank = self.rank if self.units else 0
        design = np.column_stack([white, np.ones(len(white))])
        linear = np.linalg.solve(design.T @ design + 1e-9 * len(design) * np.eye(design.shape[1]), targets @ design)
        # What a plant is most often nonlinear in: its output, what drives it, and its speed.
        weights = whitening @ linear[:-1]
        random = np.random.default_rng(self.seed)
        drive = np.where(taps.columns > 0, np.bincount(taps.columns, weights)[taps.columns], 0)
        drive = drive * 0.7 ** (np.arange(len(taps)) - np.searchsorted(taps.columns, taps.columns))
        speed = states[:, 0] - states[:, min(1, self.lags - 1)]
        guesses = np.column_stack(
            [
                speed if self.integrating else states[:, 0],
                states @ drive,
                speed,
                states @ random.normal(size=(len(taps), rank)),
            ]
        )
        axes = (guesses / (guesses.std(axis=0) + 1e-12)).T[:rank] @ white / len(white)
        movable = rank > 1  # a lone axis is the output or its speed, which leaves the inputs linear
        jitter = 0.3 if self.seed and movable else 0.0
        axes += jitter * random.normal(size=axes.shape) / np.sqrt(len(taps))
        centers = np.empty((0, 0))
        if self.units:
            points = white[spread_evenly(len(white), 1000)] @ axes.T
            centers = cluster(points, points[random.choice(len(points), self.units)])[0]
        units = len(centers)
        log_rates = np.full(units, np.log(max(units, 1) ** (2 / max(rank, 1)) / (6 * max(rank, 1))))
        vector = np.concatenate([linear, axes.ravel(), centers.ravel(), log_rates, np.zeros(units)])
        changes = targets if self.integrating else targets - states[:, 0]
        change = float(np.std(changes)) + 1e-9  # the scale of what one step adds
        stiffness_by_part = [1, 4 if movable else 1e12, 1, 1, 1 / change**2]
        stiffness = np.repeat(stiffness_by_part, [len(linear), axes.size, centers.size, units, units])
        stiffness[: white.shape[1]] = _LINEAR_STIFFNESS * (whitening**2).sum(axis=0)
        groups = np.repeat([0, 1, 2, 2, 3], [len(linear), axes.size, centers.size, units, units])
        return Parameters(vector, white.shape[1], rank, units), Prior(vector * (groups > 0), stiffness, groups)
