"""What every learner is, and the context from which a family of them makes its candidates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rbfcast.core.embedding import Embedding
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster

MOST_ROWS = 200  # that one state predicts directly; a longer forecast goes on in blocks


class Learner(ABC):
    """A way to make a forecaster. Learners are frozen dataclasses, and equal ones learn equal forecasters."""

    @abstractmethod
    def learn(self, series: Series) -> Forecaster:
        """Train on this series alone. Values are of moderate size, and filled ones are never targets."""

    @property
    def dynamic(self) -> bool:
        """Whether it models the series as a deterministic system."""
        return False

    @property
    def trained_once(self) -> bool:
        """Whether a backtest trains it once, and not again as the origin advances: it is costly, and does not age."""
        return self.dynamic


@dataclass(frozen=True)
class SearchContext:
    """What may shape a candidate for a stochastic series. None of it comes from held-out values."""

    options: FitOptions  # whatever the user gave must hold for every candidate
    horizon: int  # steps that matter
    room: int  # rows that every training series has at least, less the lead
    periods: tuple[float, ...]  # the seasons that are taken out before the learner sees the series
    foresight: int = 0  # the most steps by which a covariate leads the target

    def window(self, span: float) -> Embedding:
        """Return a state over about `span` rows, unless the user has set it."""
        delay = self.options.delay or 1
        return Embedding(self.options.dimension or max(int(span) // delay, 1), delay, self.options.lead or 1)
