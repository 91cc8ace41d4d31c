"""The candidates for a measured series: each family's offers, in the forms that suit the series best."""

from dataclasses import dataclass, replace

from rbfcast.learners import autoregression, catalog, smoother
from rbfcast.learners.adjustments import Deseasonalized, Powered, Recent, suitable_powers
from rbfcast.learners.base import Brief, Learner
from rbfcast.metrics import mean_error
from rbfcast.selection import policy
from rbfcast.selection.trials import Trials


@dataclass(frozen=True)
class Form:
    """How a series is shown to a learner."""

    exponent: float
    season_memory: float | None  # None leaves the seasons in

    def pilots(self, trials: Trials) -> list[Learner]:
        """Two quick and unlike linear candidates, which stand for the form."""
        brief = self._brief(trials)
        first, second, *_ = autoregression.offers(brief)
        return [self._around(one) for one in (first, next(iter(smoother.offers(brief)), second))]

    def candidates(self, trials: Trials) -> list[Learner]:
        return [self._around(one) for one in catalog.offers(self._brief(trials))]

    def _brief(self, trials: Trials) -> Brief:
        options, splits = trials.options, trials.splits
        room = min(splits.cut - (options.lead or 1), policy.MOST_ROOM)
        periods = trials.training.periods if self.season_memory else ()
        return Brief(options, options.horizon or splits.horizon, room, periods)

    def _around(self, learner: Learner) -> Learner:
        learner = Deseasonalized(learner, self.season_memory) if self.season_memory else learner
        return Recent(Powered(learner, self.exponent))


def best_forms(trials: Trials) -> list[Form]:
    """The best of the scales with and without the seasons, and the best seasonal one again with a shorter memory."""
    # Each training series finds its own periods. Where none has any, the seasonal forms would only repeat the others.
    lengths = [trials.splits.length, *(int(origins[0]) for origins in trials.splits.by_fold())]
    memories: list[float | None] = [None]
    if any(trials.workshop.ground(rows).series.periods for rows in lengths):
        memories = [policy.SEASON_MEMORY] if trials.options.season else [policy.SEASON_MEMORY, None]

    def error(form: Form) -> float:
        return sum(mean_error(trials.errors(pilot)) for pilot in form.pilots(trials))

    every = [Form(exponent, memory) for exponent in suitable_powers(trials.training) for memory in memories]
    best = sorted(every, key=error)[: policy.FORMS]
    return best + [replace(one, season_memory=policy.SHORT_SEASON_MEMORY) for one in best if one.season_memory][:1]
