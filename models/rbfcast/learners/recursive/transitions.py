"""One-step maps, each with the filter by which it takes noise and gaps out of a past (see `rbf.denoising`)."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.rbf.denoising import NoiseModel

FILTERED_ROWS = 100  # before the state, denoised and filled; older ones say next to nothing under chaos
_PERTURBED_ROWS = 50  # before the state; noise in older ones has little left to say of it
_FIRST_RATIO_FACTOR = 100  # on the noise ratio, in a robust filter's first pass
_MAX_DISTANCE = 100  # standard deviations out, where a network has nothing to say of noise
_SMOOTHING_RATIO, _SMOOTHING_PASSES = 5e-4, 4  # of a network that was fitted with no filter, and of any over a series
_GAP_PASSES = 1  # more, where there are gaps


@dataclass(frozen=True, eq=False)
class TransitionModel:
    """A one-step map, which takes the past as it was observed."""

    predictor: Predictor

    def __post_init__(self) -> None:
        if self.predictor.rows != 1:
            raise ValueError("a transition model must predict one row")

    def view(self, past: Floats, observed: Flags) -> Floats:
        """Return one past, of shape (time, variables), as this model starts from it. Its gaps hold estimates."""
        return past

    def smoothed(self, values: Floats, observed: Flags) -> Floats:
        """Return one run without its noise, and with better estimates in its gaps."""
        return RobustTransitionModel(self.predictor, _SMOOTHING_RATIO, _SMOOTHING_PASSES).denoised(values, observed)

    def leftover_noise(self, view: Floats, observed: Flags, draws: Floats) -> Floats:
        """Return the noise that filtering would leave in the view; shape (draws, time, variables).

        `draws` holds samples of the noise, with shape (draws, 2, time, variables).
        """
        return np.zeros_like(draws[:, 0])

    @property
    def is_filtered(self) -> bool:
        """Whether it takes noise out of a past."""
        return False

    @property
    def fits_gaps(self) -> bool:
        """Whether its filter estimates a missing value from the readings on both sides."""
        return False

    @property
    def knows_its_error(self) -> bool:
        """Whether its filter carries the covariance of the state, so that `leftover_noise` seldom needs tuning."""
        return False

    @property
    def perturbed_rows(self) -> int:
        """How many rows before the state `leftover_noise` needs."""
        return _PERTURBED_ROWS

    @property
    def shock_share(self) -> float:
        """Its own error in a step, as a share of the noise. Without a filter, that stands for the start's error too."""
        return 0.03 if self.is_filtered else 0.3

    def describe(self) -> NetworkReport:
        """Return the network's entry in the report."""
        return self.predictor.about | {"denoised": self.is_filtered}


@dataclass(frozen=True, eq=False)
class DenoisedTransitionModel(TransitionModel):
    """A one-step map that first takes the likeliest observation noise out of the past."""

    noise_ratio: float

    @property
    def is_filtered(self) -> bool:
        return True

    def view(self, past: Floats, observed: Flags) -> Floats:
        first = max(len(past) - self.predictor.taps.reach - FILTERED_ROWS, 0)
        return np.vstack([past[:first], self.denoised(past[first:], observed[first:])])

    def smoothed(self, values: Floats, observed: Flags) -> Floats:
        return RobustTransitionModel(self.predictor, self.noise_ratio, _SMOOTHING_PASSES).denoised(values, observed)

    def denoised(self, values: Floats, observed: Flags) -> Floats:
        """Return the values denoised by Gauss-Newton, or unchanged where the network is lost."""
        predictor = self.predictor
        reach = predictor.taps.reach
        predicted = slice(predictor.predicted)
        if len(values) <= reach or (np.abs(values - predictor.offset) > _MAX_DISTANCE * predictor.scale).any():
            return values
        sizes = predictor.scale[predicted] / predictor.scale[0]
        times = np.arange(reach, len(values))
        real = observed[:, predicted] | (not self.fits_gaps)
        path = values.copy()
        noise = np.zeros(values.shape)
        ratios = self._first_ratios(len(times))
        for passes in count(1 if real.all() else 1 - _GAP_PASSES):
            predictions, slopes = predictor.linearized(path)
            carried = (slopes * predictor.taps.states(noise, times)[:, None]).sum(axis=2)
            readings = np.where(real, values[:, predicted], path[:, predicted])
            residuals = (readings[reach:] - predictions) / sizes - carried
            model = NoiseModel(predictor.taps, slopes, ratios, real)
            changes = model.noise(residuals)
            if not np.abs(changes).max() < _MAX_DISTANCE * predictor.scale[0]:  # the network is lost here
                return values
            path[:, predicted] = readings - changes * sizes
            noise[:, predicted] = changes * real
            if self._is_done(passes, ratios):
                break
            ratios = np.maximum(self.noise_ratio, model.estimate_ratios(residuals, changes))
        return path

    def _first_ratios(self, steps: int) -> Floats:
        return np.full(steps, self.noise_ratio)

    def _is_done(self, passes: int, ratios: Floats) -> bool:
        return passes > 0

    def leftover_noise(self, view: Floats, observed: Flags, draws: Floats) -> Floats:
        """Return what the filter leaves of each draw, whose halves are the noise and the network's own error."""
        predictor = self.predictor
        reach = self.predictor.taps.reach
        leftover = draws[:, 0] / self.predictor.scale
        if len(view) <= reach:
            return draws[:, 0]
        slopes = predictor.slopes(view)
        times = np.arange(reach, len(view))
        model = NoiseModel(predictor.taps, slopes, self.noise_ratio, observed if self.fits_gaps else None)
        leftover *= model.spreads
        for noise, model_error in zip(leftover, draws[:, 1, reach:] / predictor.scale, strict=True):
            carried = (slopes * predictor.taps.states(noise, times)[:, None]).sum(axis=2)
            noise -= model.noise(noise[reach:] - carried + np.sqrt(self.noise_ratio) * model_error)
        return np.asarray(leftover * predictor.scale)


@dataclass(frozen=True, eq=False)
class RobustTransitionModel(DenoisedTransitionModel):
    """Denoises in several reweighted passes, each of which linearizes the network about the last one's path.

    One step that the network has wrong would bend the whole path, so the first pass trusts it little, and later ones
    trust each step only as far as it held. Such a step earns one more pass.
    """

    passes: int

    @property
    def fits_gaps(self) -> bool:
        return True

    def _first_ratios(self, steps: int) -> Floats:
        return np.full(steps, self.noise_ratio * _FIRST_RATIO_FACTOR)

    def _is_done(self, passes: int, ratios: Floats) -> bool:
        return passes > self.passes or (passes == self.passes and ratios.max() < _FIRST_RATIO_FACTOR * self.noise_ratio)
