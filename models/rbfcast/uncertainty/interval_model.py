"""All that a model knows of its own errors."""

from dataclasses import dataclass, field

from rbfcast.core.reports.fit import Point
from rbfcast.uncertainty.climatology import ClimatologyBlend
from rbfcast.uncertainty.draws import RandomStream
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles
from rbfcast.uncertainty.input_combinations import InputGroup
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.quantile_stretch import QuantileStretch
from rbfcast.uncertainty.residual_scale import ResidualScale


@dataclass(frozen=True, eq=False)
class TargetUncertainty:
    """Of one target."""

    bands: ErrorQuantiles
    residual_scale: ResidualScale | None = None
    blend: ClimatologyBlend | None = None
    whole: bool = False  # whether it is a count, as its sample paths then are
    stretch: QuantileStretch | None = None  # of the forecaster's own quantiles, where those take the place of the bands
    intermittent: bool = False  # whether its forecast is the mean, which its sample paths then keep

    @property
    def has_whole_bounds(self) -> bool:
        return self.whole and self.stretch is not None


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """A model of format 1 has bands and nothing else."""

    by_target: tuple[TargetUncertainty, ...]
    errors: ErrorProcess | None = None
    perturbation: PerturbationEnsemble | None = None  # of a chaotic system
    point: Point = "free_run"  # what is given as the forecast
    input_groups: tuple[InputGroup, ...] = ()  # the combinations of inputs that those errors were measured under
    stream: RandomStream = field(default_factory=RandomStream)  # of its sample paths; set by a panel, and not stored

    @property
    def nbytes(self) -> int:
        return sum(own.bands.reaches.nbytes for own in self.by_target) + (
            self.perturbation.nbytes if self.perturbation else 0
        )
