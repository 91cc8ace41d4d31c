"""The backtest and its scores, with no selection involved."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

import rbfcast
from rbfcast.core.embedding import Embedding
from rbfcast.core.options import FitOptions
from rbfcast.learners.base import Learner
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.selection.accuracy import accuracy
from rbfcast.selection.auto import choose_committee
from rbfcast.selection.cross_validation import CrossValidator
from rbfcast.selection.metrics import error_ratio, log_max_error, magnitudes, mean_error
from rbfcast.selection.rolling_origin import FoldForecasts, backtest
from rbfcast.selection.splits import Splits
from samples import noise, series_of


@dataclass(frozen=True)
class Naive(Learner):
    lengths: list = field(default_factory=list)

    def learn(self, series):
        self.lengths.append(len(series))
        last = Predictor.of("linear", series.schema, Embedding(1), linear=np.array([[1.0], [0]]))
        return Recursion(last, RecursionLimits.around(series))


def test_each_window_starts_at_its_origin_and_only_real_values_are_truth():
    learner, values = Naive(), np.where(np.arange(20) == 13, np.nan, np.arange(20.0))
    found = backtest(learner, series_of(values), Splits(np.array([10, 12, 16, 18]), 3, 20, folds=2))
    assert learner.lengths == [10, 16]
    assert found.forecasts[..., 0].tolist() == [[9] * 3, [11] * 3, [15] * 3, [17] * 3]
    np.testing.assert_array_equal(found.truth[..., 0], [[10, 11, 12], [12, np.nan, 14], [16, 17, 18], [18, 19, np.nan]])


@pytest.mark.parametrize(
    ("length", "horizon", "held"),
    [(1000, 10, 250), (100_000, 10, 2000), (1000, 200, 400), (60, 100, 30), (200, 20, 80)],
)
def test_a_quarter_is_held_out_unless_the_horizon_needs_more(length, horizon, held):
    splits = Splits.plan(np.ones(length, bool), horizon, 4)
    assert (splits.held, splits.horizon) == (held, min(horizon, held))
    assert 1 <= len(splits.origins) <= 48


def test_an_origin_follows_a_real_value_and_is_one():
    real = noise(400) > -0.5
    origins = Splits.plan(real, 5, 4).origins
    assert real[origins].all() and real[origins - 1].all()


def test_the_report_of_naive_on_a_line():
    series = series_of(3.0 * np.arange(100))
    tested = backtest(Naive(), series, Splits(np.arange(60, 90), 4, 100))
    report = accuracy(tested, series, slice(60), 0, 2, ())
    assert report["backtest"]["mae_by_step"] == pytest.approx([3, 6, 9, 12])
    assert report["backtest"]["mae"] == pytest.approx(
        mean_absolute_error(tested.truth[:, :2, 0], tested.forecasts[:, :2, 0])
    )
    assert (report["backtest"]["versus_naive"], report["useful_steps"]) == (pytest.approx(1), 0)


def test_a_model_that_only_knows_the_season_is_no_use_beside_the_seasonal_mean():
    season = np.resize([0.0, 8, 3, -5], 800)
    series, splits = series_of(season + noise(800)), Splits(np.arange(400, 780, 3), 8, 800)
    tested = FoldForecasts(splits, season[splits.rows, None], series.truth(splits.origins, 8))
    assert [accuracy(tested, series, slice(400), 0, 8, periods)["useful_steps"] for periods in ((), (4,))] == [8, 0]


def test_the_reports_error_on_noise_is_no_better_than_is_possible():
    reports = [rbfcast.fit(noise(60, seed), horizon=3).report["backtest"] for seed in range(12)]
    floors = [np.abs(noise(60, seed)[-15:]).mean() for seed in range(12)]  # of the true mean, on the held-out rows
    assert np.mean([report["mae"] for report in reports]) > 0.98 * np.mean(floors)


def test_the_scores_on_worked_cases():
    assert log_max_error(np.array([[0.1, 0.01, 10, np.nan]]), lost=1) == pytest.approx(np.log(0.01) / 3)
    assert mean_error(np.array([[1, 3], [-4, np.nan]])) == pytest.approx(np.average([2, 4], weights=np.exp([-1.5, 0])))
    assert error_ratio(np.full((5, 6), 0.1), np.full((5, 6), 0.4)) == pytest.approx(0.25, rel=1e-4)
    np.testing.assert_allclose(magnitudes(np.array([[[1, 7], [np.nan, -2], [np.nan] * 2]])), [[5, 2, np.nan]])


def test_shared_paths_give_the_backtest_of_the_whole_ensemble():
    values = 10 + np.sin(np.arange(150) / 2) + 0.3 * noise(150)
    values[[125, 131]] = np.nan, 50
    validator = CrossValidator.planned(series_of(values), FitOptions(), 6, 4)
    members = choose_committee(validator, lambda *_: None).candidates
    whole = backtest(validator.pipeline_learner(*members), validator.fit_cache.whole, validator.splits)
    assert len(members) > len(set(members)) > 1
    np.testing.assert_allclose(validator.backtest(*members).forecasts, whole.forecasts, atol=1e-6)


def test_what_the_backtest_scores_is_what_is_served():
    values = np.maximum(2 + 3 * np.sin(np.pi * np.arange(120) / 6) + noise(120), 0)
    series, options = series_of(values), FitOptions(horizon=6, maximum=4.5)
    validator = CrossValidator.planned(series, options, 6, 4)
    learner = validator.pipeline_learner(*choose_committee(validator, lambda *_: None).candidates)
    (scored,) = backtest(learner, series, Splits(np.array([120]), 24, 120)).forecasts
    served = rbfcast.fit(values, horizon=6, maximum=4.5).predict(24, paths=1).paths[0]
    np.testing.assert_array_equal(scored[:, 0], served)
    assert served.max() == 4.5
