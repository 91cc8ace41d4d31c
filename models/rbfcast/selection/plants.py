"""The search for models that simulate a target from its inputs."""

import math
from typing import Any

from rbfcast.core.search import Search
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.subsets import ColumnSubsetLearner
from rbfcast.learners.exogenous import plant_space
from rbfcast.learners.exogenous.output_error_narx import OutputErrorNarx
from rbfcast.learners.exogenous.plant_space import PlantSpace
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Progress, stage


class PlantSearch:
    """Ranks kernel networks and output-error NARX models by simulation. A few quick probes first choose the inputs."""

    def __init__(self, validator: CrossValidator) -> None:
        self._validator = validator
        clear, every = _input_subsets(validator.training)
        self._searches = {columns: self._probed(columns) for columns in dict.fromkeys((clear, every))}
        scores = {columns: min(search.scores.values()) for columns, search in self._searches.items()}
        self._columns = every if scores[every] < policy.PLANT_DOUBTFUL_GAIN * scores[clear] else clear
        self.probe_score = scores[self._columns]

    @property
    def best_score(self) -> float:
        return min(min(search.scores.values()) for search in self._searches.values())

    def finalists(self, progress: Progress) -> list[Learner]:
        """Search in full, and return the models that go on to be ranked with other kinds.

        Where a linear model does as well as any, only linear ones go on, as they hold beyond the inputs' range too.
        """
        self._tune(progress)
        scores = {
            ColumnSubsetLearner(model, columns): score
            for columns, search in self._searches.items()
            for model, score in search.scores.items()
        }
        linear = [model for model in scores if isinstance(model.inner, OutputErrorNarx) and not model.inner.units]
        best_linear = min((scores[model] for model in linear), default=math.inf)
        return [*linear] if best_linear <= policy.LINEAR_ENOUGH * self.best_score else [*scores]

    def _space(self, columns: tuple[int, ...]) -> PlantSpace:
        validator = self._validator
        rows = validator.training.typical_run
        return PlantSpace(validator.options, rows, len(columns) - 1, validator.splits.horizon)

    def _probed(self, columns: tuple[int, ...]) -> Search[Any]:
        space = self._space(columns)
        search = Search[Any](lambda model: self._validator.score(ColumnSubsetLearner(model, columns)))
        search.rank([space.kernel_start(), *space.narx_models(plant_space.PROBE_SHAPES)])
        return search

    def _tune(self, progress: Progress) -> None:
        space, search = self._space(self._columns), self._searches[self._columns]
        search.run(space.kernel_start(), space.kernel_schedule(), stage(progress, 0.3, 0.4, "tuning the networks"))
        ranked = search.rank(space.narx_models(plant_space.SHAPES), stage(progress, 0.4, 0.65, "simulating"))
        leaders = [model for model in ranked if model.units][: policy.PLANT_RESTARTED]
        # A descent ends where its start leads it, so other starts are worth more than other shapes.
        for restart, model in enumerate(leaders[:1] + leaders, 1):
            if search.score(model) < policy.PLANT_CLOSE * self.best_score:
                progress(0.65 + 0.03 * restart, "simulating")
                search.score(space.restarted(model, restart))


def _input_subsets(series: Series) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the target's column with those of the clearly correlated inputs, and with the doubtful ones too."""
    links = enumerate(cross_correlations(series), 1)
    strengths = {column: link.strength for column, link in links if column >= series.schema.predicted}
    ranked = sorted(strengths, key=strengths.__getitem__, reverse=True)[: policy.PLANT_INPUTS]
    clear = [column for column in ranked if strengths[column] > 1] or ranked[:1]
    return (0, *sorted(clear)), (0, *sorted(ranked))
