"""What every learner promises. A family that joins the catalog is tested here with no further line."""

import inspect
import json
import pkgutil
from dataclasses import fields, replace
from functools import cache
from importlib import import_module
from itertools import product

import numpy as np
import pytest

import rbfcast.learners
from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import FitOptions
from rbfcast.forecasting.persistence import format_3
from rbfcast.forecasting.persistence.container import Arrays
from rbfcast.learners import catalog
from rbfcast.learners.base import Learner, SearchContext
from rbfcast.learners.composite.adjustments import Deseasonalized, PowerTransformed, TrailingWindow
from rbfcast.learners.composite.subsets import ColumnSubsetLearner, EnsembleLearner, PerTargetLearner
from rbfcast.learners.deterministic.classic_rbf import ClassicRbf
from rbfcast.learners.deterministic.kernel_network import DenoisingNetwork, KernelNetwork
from rbfcast.learners.deterministic.polynomial_map import DenoisingPolynomialMap, PolynomialMap
from rbfcast.learners.deterministic.polynomial_ode import PolynomialOde
from rbfcast.learners.direct.training import DirectLearner
from rbfcast.learners.exogenous.on_residuals import ExogenousRegression
from rbfcast.learners.exogenous.output_error_narx import OutputErrorNarx
from rbfcast.learners.pipeline import Pipeline
from rbfcast.learners.stochastic.averaged_smoothing import AveragedSmoothing
from rbfcast.learners.stochastic.sinusoids import Sinusoids
from rbfcast.rbf.centers.training import METHODS
from rbfcast.selection.fit_cache import FitCache, PipelineLearner
from rbfcast.selection.restarts import Restarts
from rbfcast.selection.rolling_origin import backtest, free_runs
from rbfcast.selection.splits import Splits
from samples import forecast, noise, series_of

OFFERED = catalog.offers(SearchContext(FitOptions(), horizon=6, room=200, periods=(12,)))
PAPERS = [ClassicRbf(FitOptions(method=method, dimension=3, delay=2, centers=10)) for method in METHODS]
LEARNERS = [
    *OFFERED,
    *PAPERS,
    AveragedSmoothing("ets", 6),
    AveragedSmoothing("theta", 6),
    Restarts((PAPERS[0], PAPERS[1]), 300, 0.75, 6),
    PowerTransformed(OFFERED[0], 0),
    Deseasonalized(OFFERED[1], 8),
    Sinusoids(40, 6),
    KernelNetwork(Embedding(4), 30, 300, ridge=1e-3, level_free=True),
    TrailingWindow(PowerTransformed(Deseasonalized(OFFERED[2], 3), 0.5)),
    KernelNetwork(Embedding(4), 300, 300, ridge=1e-3),
    KernelNetwork(Embedding(4, 2, 3), 30, 300, ridge=1e-3, exponent=0.5),
    KernelNetwork(Embedding(4), 30, 300, ridge=1e-3, pivot="middle", placed_by="ioc_gb"),
    DenoisingNetwork(Embedding(4), 30, 300, ridge=1e-2),
    PolynomialMap(Embedding(3), 30),
    DenoisingPolynomialMap(Embedding(2), 12, 1e-2),
    EnsembleLearner((OFFERED[0], OFFERED[-1])),
]
TURN = np.pi / 6
# Each starts from an oscillator of about the wave's period: with a hidden variable, and with both measured.
FLOWS = {
    shape: PolynomialOde(
        ((0, 0), (0, -TURN), (0.9 * TURN, 0)),
        1,
        1,
        1,
        1.0,
        (0.5,) * size,
        (0.35,) * size,
        KernelNetwork(Embedding(4), 30, 300, ridge=1e-3),
        True,
    )
    for shape, size in {"one": 1, "system": 2}.items()
}
FOR_INPUTS = [
    OutputErrorNarx(2, 3, 6),
    OutputErrorNarx(3, 2, 6, 4, 2),
    OutputErrorNarx(3, 2, 6, 4, 1, integrating=True),
    DirectLearner(6),
    ExogenousRegression(OFFERED[0], 6),
]
APART = [
    PerTargetLearner((ColumnSubsetLearner(one, (0, 3)), ColumnSubsetLearner(OFFERED[1], (1, 0, 2))), FitOptions())
    for one in FOR_INPUTS
]

TIME = np.arange(300)
WAVE, PUSH = 3 + np.sin(np.pi * TIME / 6), np.sin(TIME / 3.3)
TABLES = {
    "one": (WAVE[:, None], ["target"]),
    "several": (
        np.column_stack([WAVE, 2 + np.cos(np.pi * TIME / 6) / 2, 4 + PUSH, PUSH]),
        ["target", "target", "covariate", "input"],
    ),
}
TABLES = {name: (values + 0.02 * noise(values.shape), roles) for name, (values, roles) in TABLES.items()}
TABLES["system"] = TABLES["several"][0][:, :2], ["target", "target"]
SPLITS = Splits(np.array([200, 203, 230, 241, 270]), 6, 300, folds=3)

every_learner = pytest.mark.parametrize(
    ("learner", "shape"),
    [*product(LEARNERS, ["one", "several"]), *product(APART, ["several"]), *zip(FLOWS.values(), FLOWS, strict=True)],
    ids=lambda one: one if isinstance(one, str) else type(one).__name__,
)


def pipeline_of(learner, series):
    return PipelineLearner((learner,), FitCache(series, FitOptions(), SPLITS.cut))


@cache
def trained(learner, shape):
    values, roles = TABLES[shape]
    series = series_of(values, *roles)
    return pipeline_of(learner, series).learn(series.head(260)), series


def error_over_a_constants(forecaster, series, rows):
    """Each target's one-step error from pasts of so many rows, with no limits around it, over that of its mean."""
    origins, targets = range(260, 284), slice(series.schema.targets)
    found = [forecast(forecaster, series.tail(300 - origin + rows), rows, 1)[0, targets] for origin in origins]
    truth = series.values[origins, targets]
    return np.abs(found - truth).mean(axis=0) / np.abs(truth - truth.mean(axis=0)).mean(axis=0)


def test_no_learner_is_left_out():
    tested = [*LEARNERS, *FLOWS.values(), *FOR_INPUTS, *APART, *APART[0].parts]
    found = pkgutil.walk_packages(rbfcast.learners.__path__, "rbfcast.learners.")
    modules = [import_module(name) for name in [*(module.name for module in found), Restarts.__module__]]
    kinds = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    assert {kind for kind in kinds if issubclass(kind, Learner)} - {Learner} == set(map(type, tested))


@every_learner
def test_changing_values_after_an_origin_changes_no_forecast_made_at_it(learner, shape):
    values, roles = TABLES[shape]
    values, predicted = values.copy(), len(roles) - roles.count("input")
    values[[50, 120, 229], predicted - 1] = np.nan  # the last is bridged toward a value after the origin
    values[70, 0] = values[228, 0] = 50
    if predicted > 1:
        values[150:235, predicted - 1] = np.nan  # longer than any memory
    other = values.copy()
    other[230:, :predicted] = (
        -40 * noise((70, predicted), 1) + 0 * other[230:, :predicted]
    )  # another scale, no floor, no power and no season
    one, two = (
        backtest(pipeline_of(learner, series), series, SPLITS).forecasts
        for series in (series_of(values, *roles), series_of(other, *roles))
    )
    np.testing.assert_array_equal(one[:3], two[:3])
    assert not np.allclose(one[3:], two[3:])


@every_learner
def test_a_hindcast_is_the_first_step_of_each_rows_own_forecast(learner, shape):
    pipeline, series = trained(learner, shape)
    one_step, targets = pipeline.forecaster.one_step_model, series.schema.targets
    found = one_step.hindcast(ForecastBatch.at(series, np.array([300]), one_step.memory + 9, 0), 9)[0, :, :targets]
    np.testing.assert_allclose(found, free_runs(one_step, series, np.arange(291, 300), 1)[:, 0], atol=2e-3)


@every_learner
def test_it_foresees_the_next_step_better_than_a_constant_and_passes_inputs_through(learner, shape):
    pipeline, series = trained(learner, shape)
    assert (error_over_a_constants(pipeline.forecaster, series, rows=260) < 0.8).all()
    inputs = slice(series.schema.predicted, None)
    np.testing.assert_allclose(forecast(pipeline, series, 260, 12)[:, inputs], series.values[260:272, inputs])


@every_learner
def test_a_step_is_the_same_whatever_the_horizon_and_the_other_origins(learner, shape):
    pipeline, series = trained(learner, shape)
    together = pipeline.roll(ForecastBatch.at(series, np.array([210, 260, 275]), pipeline.memory + 9, 25))
    np.testing.assert_allclose(forecast(pipeline, series, 260, 7), together[1, :7], rtol=1e-12)


@every_learner
def test_its_least_history_is_enough(learner, shape):
    pipeline, series = trained(learner, shape)
    forecaster = pipeline.forecaster
    assert (error_over_a_constants(forecaster, series, rows=forecaster.least_history) < 0.9).all()


@every_learner
def test_units_do_not_matter(learner, shape):
    pipeline, series = trained(learner, shape)
    factors = np.array([1e200, 1e-200, 3.7, 1e-5])[: series.values.shape[1]]
    scaled = replace(series, values=series.values * factors)
    found = forecast(pipeline_of(learner, scaled).learn(scaled.head(260)), scaled, 260, 12)
    np.testing.assert_allclose(found / factors, forecast(pipeline, series, 260, 12), atol=1e-5)


@every_learner
def test_it_is_stored_whole_and_describes_itself(learner, shape):
    def stored(stage):
        arrays = Arrays([])
        return format_3.decode(json.loads(json.dumps(format_3.encode(stage, arrays), allow_nan=False)), arrays)

    pipeline, series = trained(learner, shape)
    loaded = Pipeline(**{stage.name: stored(getattr(pipeline, stage.name)) for stage in fields(Pipeline)})
    np.testing.assert_array_equal(forecast(loaded, series, 280, 12), forecast(pipeline, series, 280, 12))
    assert loaded.forecaster.describe() == pipeline.forecaster.describe() != []


@every_learner
def test_constant_values_are_continued(learner, shape):
    values, roles = TABLES[shape]
    series = series_of(np.full(values.shape, -2.5), *roles)
    assert (
        forecast(pipeline_of(learner, series).learn(series), series, 300, 5)[:, : series.schema.targets] == -2.5
    ).all()
