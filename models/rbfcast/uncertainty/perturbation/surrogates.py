"""Surrogate models: networks small enough to be run as many paths."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.series import Series
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.transitions import TransitionModel
from rbfcast.rbf.kernels import farthest_first
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.ridge import solve_restricted

_MAX_UNITS = 500  # a network of no more is its own surrogate
_CENTERS = 300  # of a copy
_RANK = 14  # axes that a copy sees
_STATES = 3000  # that a copy learns from
_RIDGE = 1e-9
_MIN_SURROGATES = 2  # if there are as many members; copies are made only up to this
_STEERING = 5  # times a copy's worst error on the series; more means that the original is lost
_ROUGH = 0.1  # a copy that needs more steering than this is too rough for a long run


@dataclass(frozen=True, eq=False)
class Surrogate:
    """One member of an ensemble, or a small copy of it that is nudged along the ensemble's free run."""

    dynamics: Dynamics  # of that member alone
    member: int  # the member's index
    steering: float  # the most that is added to a step, in the predictor's scale; 0 for the member itself

    @property
    def transition(self) -> TransitionModel:
        """Its one-step map."""
        return self.dynamics.transitions[0]

    def faithful(self, dynamics: Dynamics) -> "Surrogate":
        """Return the member itself in place of a rough copy, which will do near the free run but not for long."""
        if self.steering <= _ROUGH:
            return self
        return Surrogate(replace(dynamics, transitions=(dynamics.transitions[self.member],)), self.member, 0.0)

    def corrections(self, path: Floats) -> Floats | float:
        """Return the shocks under which it would follow this path, from the first row that has a state."""
        predictor = self.transition.predictor
        if not self.steering:
            return 0.0
        errors = (path[predictor.taps.reach :] - predictor.one_step(path)) / predictor.scale
        return np.asarray(errors.clip(-self.steering, self.steering))


def surrogates_of(dynamics: Dynamics, series: Series) -> tuple[Surrogate, ...]:
    """Return a surrogate for each small member, and copies of large ones if those are too few.

    `series` has the scale and the columns that the dynamics see.
    """
    ranked = sorted(enumerate(dynamics.transitions), key=lambda pair: not _is_light(pair[1].predictor))
    light = sum(_is_light(transition.predictor) for transition in dynamics.transitions)
    surrogates = []
    for member, transition in ranked[: max(light, _MIN_SURROGATES)]:
        predictor = transition.predictor
        steering = 0.0
        if not _is_light(predictor):
            predictor, steering = _distill(predictor, series)
        alone = replace(dynamics, transitions=(replace(transition, predictor=predictor),))
        surrogates.append(Surrogate(alone, member, steering))
    return tuple(surrogates)


def _is_light(predictor: Predictor) -> bool:
    return len(predictor.network.units) <= _MAX_UNITS


def _distill(predictor: Predictor, series: Series) -> tuple[Predictor, float]:
    """Return a small copy fitted to the original's outputs, which hold no noise, and the steering that it needs."""
    times = predictor.taps.training_times(series, _STATES)
    units = predictor.network.units
    states = predictor.taps.states((series.values - predictor.offset) / predictor.scale, times)
    outputs = predictor.network(states @ predictor.projection)
    projection = predictor.projection
    spreads = (states @ projection).std(axis=0)
    projection = np.ascontiguousarray(projection[:, np.argsort(spreads)[-max(_RANK, 2 * predictor.predicted) :]])
    inputs = states @ projection
    rare = farthest_first(np.ascontiguousarray(inputs.T), min(_CENTERS // 2, len(inputs)))
    centers = inputs[np.union1d(rare, spread_evenly(len(inputs), _CENTERS // 2))]
    small = Units(centers, np.full(len(centers), np.median(units.widths)), units.shape, units.odd)
    design = small.activations(inputs)
    network = Network(small, solve_restricted(small, design, outputs, _RIDGE))
    worst = float(np.abs(design @ network.weights - outputs).max())
    return replace(predictor, network=network, projection=projection), _STEERING * worst + 1e-300
