"""A regression on the inputs, with another learner for what it leaves."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.subsets import ColumnSubsetLearner
from rbfcast.learners.exogenous.effects import ExogenousForecaster, ExogenousModel
from rbfcast.learners.exogenous.regression import fit_response, last_output
from rbfcast.learners.forecaster import Forecaster
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.preprocessing.seasons.profiles import estimate_season

_USUAL_MEMORY = 20  # cycles


@dataclass(frozen=True)
class ExogenousRegression(Learner):
    """The inner learner gets what the inputs leave unexplained, and no inputs."""

    inner: Learner
    horizon: int

    def learn(self, series: Series) -> Forecaster:
        response, rest = series.cached(("response", self.horizon), lambda: self._split(series))
        inner = ColumnSubsetLearner(self.inner, tuple(range(series.schema.predicted))).learn(rest)
        return ExogenousForecaster(inner, response) if response else inner

    def _split(self, series: Series) -> tuple[ExogenousModel | None, Series]:
        links = list(enumerate(cross_correlations(series), 1))[series.schema.predicted - 1 :]
        periods = tuple(period for period in series.periods if 2 * period <= len(series))
        usual = None
        if periods:
            usual = estimate_season(series.values[:, 0], series.observed[:, 0], periods[-1], _USUAL_MEMORY)
            usual = replace(usual, start=usual.start + series.start)
        runs = series.runs()
        fit = fit_response(runs, {column: link.clear_peak for column, link in links}, usual, periods, self.horizon)
        if fit is None:
            return None, series
        response, rest, observed = last_output(fit.model), series.values.copy(), series.observed.copy()
        rest[:, 0] -= np.concatenate([response.at(run.values, np.arange(run.start, run.end), {})[:, 0] for run in runs])
        observed[:, 0] = series.observed_with(response.columns)
        return response, replace(series, values=interpolate_gaps(rest, observed), observed=observed)
