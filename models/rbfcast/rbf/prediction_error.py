"""Fitting a polynomial vector field with hidden variables, by the prediction-error method (Ljung, 1999).

An extended Kalman filter follows the readings, and Levenberg-Marquardt makes its innovations small. The process noise
is tuned along the way. It starts high, which lets a poor field follow the readings, and falls to nothing if the field
finds the system's law.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.rbf.kalman import Readings, Track, sensitivities, track
from rbfcast.rbf.network import Network
from rbfcast.rbf.vector_field import MAX_STATE, VectorField

RATIOS = (1e-8, 10.0)  # of process noise to the readings' noise, at least and at most
_RATIO_STEP = 8.0
_FREEDOM = 4  # of the Student distribution of innovations, by which a few lost rows do not rule the fit
SURPRISE = 6.0  # deviations of an innovation at which the filter takes the state for lost
_ROUND = 4  # steps between tunings of the process noise
_TRIES = 2  # of one step, with ever more damping
_FIRST_DAMPING, _LEAST_DAMPING = 1.0, 0.3  # Steps with less end in worse minima.
_OFF_FLOOR, _CORRECTING = 5.0, 10.0  # the most loss that a second step may make up for, and the factor on its damping


@dataclass(frozen=True, eq=False)
class FieldFit:
    """A field, the settings of its filter, and how well the two forecast some readings."""

    velocity: Network
    readings: Readings
    substeps: int = 1
    ratio: float = 1.0
    surprise: float = np.inf  # see `kalman.track`

    @cached_property
    def track(self) -> Track:
        field = VectorField.of(self.velocity, self.substeps)
        return track(field, self.readings, self.ratio, self.surprise)

    @property
    def loss(self) -> float:
        """The negative log-likelihood of a reading, which is about the log of a typical innovation."""
        return self._likelihood[0]

    @property
    def noise(self) -> float:
        """The deviation of the readings' noise."""
        return self._likelihood[1]

    @property
    def states(self) -> Floats:
        """The filtered states, without each run's first."""
        return np.asarray(self.track.states[self.readings.settled].clip(-MAX_STATE, MAX_STATE))

    def improved(self, rounds: int, tolerance: float) -> "FieldFit":
        """Return the fit after some rounds of descent. It stops at one that gains less than `tolerance` in loss."""
        fit = self
        damping = _FIRST_DAMPING
        for _ in range(rounds):
            before = fit.loss
            fit = replace(fit._whitened(), surprise=SURPRISE * fit.noise)._with_tuned_ratio()
            for _ in range(_ROUND):
                fit, damping = fit._stepped(damping)
            if not fit.loss < before - tolerance:
                break
        return fit

    @cached_property
    def _squares(self) -> Floats:
        """The squared innovations over their relative variances, of the readings that count."""
        return np.asarray((self.track.innovations**2 / self.track.variances)[self.readings.counted] + 1e-32)

    @cached_property
    def _likelihood(self) -> tuple[float, float]:
        squares = self._squares
        variance = 2.2 * np.partition(squares, len(squares) // 2)[len(squares) // 2]
        for _ in range(3):
            variance = (_FREEDOM + 1) * (squares / (_FREEDOM + squares / variance)).sum() / len(squares)
        tails = (_FREEDOM + 1) * np.log1p(squares / (variance * _FREEDOM)).sum()
        spreads = np.log(self.track.variances[self.readings.counted]).sum()
        loss = (np.log(variance) + (tails + spreads) / len(squares) - 1) / 2
        return float(loss) if np.isfinite(loss) else np.inf, float(np.sqrt(variance))

    def _stepped(self, damping: float) -> tuple["FieldFit", float]:
        """Return the fit after one step of Levenberg-Marquardt, if any helps, and the damping for the next.

        The valleys of the likelihood are curved, so a step that fails gets a short second one back to the floor.
        """
        for attempt in range(_TRIES):
            trial = self._moved(damping)
            if not attempt and self.loss < trial.loss < self.loss + _OFF_FLOOR:
                trial = trial._moved(_CORRECTING * damping)
            if trial.loss < self.loss:
                return trial, max(damping / 4, _LEAST_DAMPING)
            damping *= 6
        return self, damping

    def _moved(self, damping: float) -> "FieldFit":
        curvature, gradient = self._normal_equations
        if not np.isfinite(curvature).all():
            return self
        ridge = damping + 1e-14 * curvature.trace()  # Rounding needs that, as hidden variables can be mixed freely.
        change = np.linalg.solve(curvature + ridge * np.eye(len(gradient)), gradient)
        weights = self.velocity.weights + change.reshape(self.velocity.weights.shape[::-1]).T
        return replace(self, velocity=Network(self.velocity.units, weights))

    @cached_property
    def _normal_equations(self) -> tuple[Floats, Floats]:
        counted = self.readings.counted
        variances = self.track.variances[counted]
        design = sensitivities(self.track)[counted]
        with np.errstate(all="ignore"):
            weights = np.sqrt((_FREEDOM + 1) / (_FREEDOM * self.noise**2 + self._squares) / variances / len(variances))
            design *= weights[:, None]
            return design.T @ design, (self.track.innovations[counted] * weights) @ design

    def _with_tuned_ratio(self) -> "FieldFit":
        """Return the fit with the likeliest process noise, by climbing a ladder."""
        best = self
        for factor in (1 / _RATIO_STEP, _RATIO_STEP):
            while (trial := replace(best, ratio=float(np.clip(best.ratio * factor, *RATIOS)))).loss < best.loss:
                best = trial
            if best is not self:
                break
        return best

    def _whitened(self) -> "FieldFit":
        """Return the same system in hidden variables that are uncorrelated and have a deviation of 1.

        Left alone they would shrink, as that hides their process noise.
        """
        measured = self.readings.values.shape[1]
        states = self.states
        size = states.shape[1]
        if size == measured:
            return self
        mixing = np.asarray(np.linalg.cholesky(np.cov(states.T) + 1e-10 * np.eye(size)), float)
        mixing[:, :measured] = mixing[:, :measured] @ np.linalg.inv(mixing[:measured, :measured])
        means = states.mean(axis=0)
        return replace(
            self, velocity=substituted(self.velocity, mixing, means - mixing[:, :measured] @ means[:measured])
        )


def substituted(velocity: Network, mixing: Floats, shift: Floats) -> Network:
    """Return a polynomial field in the variables u, where its own are x = mixing @ u + shift."""
    points = np.random.default_rng(0).normal(size=(3 * len(velocity.units), len(shift)))
    velocities = np.linalg.solve(mixing, velocity(points @ mixing.T + shift).T).T
    return Network(velocity.units, np.linalg.lstsq(velocity.units.activations(points), velocities)[0])
