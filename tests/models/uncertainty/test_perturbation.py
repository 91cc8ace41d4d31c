"""The distribution of a chaotic series: it depends on the state, settles, and has paths that stay on the attractor."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch
from scipy.stats import spearmanr

import rbfcast
from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.data import generators
from rbfcast.learners.recursive import flow
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import RecursionLimits
from rbfcast.learners.recursive.transitions import DenoisedTransitionModel, RobustTransitionModel, TransitionModel
from rbfcast.uncertainty.lyapunov import free_runs, largest_exponent, mean_exponent
from rbfcast.uncertainty.perturbation.attractor_guard import STAGE, AttractorGuard, GuardedRollout
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.perturbation.surrogates import surrogates_of
from samples import noise, series_of

LYAPUNOV_TIME = 37
CLEAN = generators.lorenz(16_500, s=10, r=28, b=8 / 3)[1500::3, 0]
SEEN = CLEAN + 0.08 * noise(5000)
TRAINING = SEEN[:1500]


@pytest.fixture(scope="module")
def model():
    return rbfcast.fit(TRAINING)


def width(forecast):
    return forecast.intervals[0].upper - forecast.intervals[0].lower


def codes(forecast):
    return {caution.code for caution in forecast.warnings}


def test_noisy_chaos_is_followed_and_covered_by_intervals_that_know_the_hard_states(model):
    origins = range(1500, 4800, 50)
    forecasts = [model.predict(128, [80, 95], series=SEEN[:origin]) for origin in origins]
    truth = np.array([SEEN[origin : origin + 128] for origin in origins])
    errors = np.abs([forecast.forecast for forecast in forecasts] - truth)
    assert np.logical_and.accumulate(errors < 3, axis=1).sum(axis=1).mean() > 2.5 * LYAPUNOV_TIME
    for rank, (least, most) in enumerate([(0.7, 0.9), (0.88, 0.99)]):
        lower, upper = np.array([(one.intervals[rank].lower, one.intervals[rank].upper) for one in forecasts]).swapaxes(
            0, 1
        )
        assert least < np.mean((lower <= truth) & (truth <= upper)) < most
    widths = [width(forecast)[LYAPUNOV_TIME] for forecast in forecasts]
    misses = [
        abs(one.forecast[LYAPUNOV_TIME] - CLEAN[at + LYAPUNOV_TIME]) for one, at in zip(forecasts, origins, strict=True)
    ]
    assert spearmanr(widths, misses).statistic > 0.4
    assert not any({"history_unlike_training", "unseen_state"} & codes(forecast) for forecast in forecasts)


def test_a_law_is_followed_where_the_series_never_was(model):
    def lorenz(state):
        x, y, z = state
        return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    eye = generators.integrate(lorenz, (8.6, 8.5, 27), 0.01, 900)[::3, 0]  # circles closely around a fixed point
    np.testing.assert_allclose(model.predict(20, series=eye[:280] + 0.08 * noise(280)).forecast, eye[280:], atol=0.3)


def test_far_ahead_it_is_the_series_own_distribution(model):
    forecast = model.predict(5000, [80, 95])
    np.testing.assert_allclose(forecast.forecast[3000:], np.median(TRAINING))
    for band, share in zip(forecast.intervals, (0.1, 0.025), strict=True):
        np.testing.assert_allclose(
            [band.lower[-1], band.upper[-1]], np.quantile(TRAINING, [share, 1 - share]), rtol=0.01
        )
        assert TRAINING.min() - 0.5 <= band.lower.min() and band.upper.max() <= TRAINING.max() + 0.5


def test_nothing_depends_on_the_horizon_the_number_of_paths_or_the_storing(model, tmp_path):
    model.save(tmp_path / "model.joblib")
    long = model.predict(700, [50, 99], series=SEEN[:2000], paths=9)
    short = rbfcast.load(tmp_path / "model.joblib").predict(70, 99, series=SEEN[:2000], paths=4)
    np.testing.assert_array_equal(short.forecast, long.forecast[:70])
    np.testing.assert_array_equal(short.intervals[0].lower, long.intervals[1].lower[:70])
    np.testing.assert_array_equal(short.paths, long.paths[:4, :70])
    inner, outer = long.intervals
    assert (np.diff([outer.lower, inner.lower, long.forecast, inner.upper, outer.upper], axis=0) >= 0).all()


def test_paths_fill_the_intervals_and_the_first_is_the_free_run(model):
    forecast = model.predict(150, 80, paths=300)
    (band,), drawn = forecast.intervals, forecast.paths[1:]
    assert np.mean((band.lower <= drawn) & (drawn <= band.upper)) == pytest.approx(0.8, abs=0.06)
    batch = ForecastBatch.at(model.fitted.history, np.array([1500]), model.fitted.memory, 150)
    np.testing.assert_allclose(forecast.paths[0], model.fitted.roll(batch)[0, :, 0], atol=1e-6)


def test_long_paths_have_the_attractors_spread_and_spectrum(model):
    for path in model.predict(10_000, paths=3).paths:
        assert path.std() == pytest.approx(SEEN.std(), rel=0.05)
        powers = [welch(values, nperseg=64)[1][:12] for values in (path, SEEN)]
        assert np.abs(np.log(np.divide(*powers))).max() < 0.5


def test_shuffled_history_is_named_and_tells_nothing(model):
    forecast = model.predict(30, 80, series=np.random.default_rng(0).permutation(TRAINING))
    assert "history_unlike_training" in codes(forecast)
    assert width(forecast)[1:].min() > 0.7 * np.ptp(np.quantile(TRAINING, [0.1, 0.9]))


@pytest.mark.parametrize(
    ("ending", "code"), [([SEEN[1999]] * 60, "history_stuck"), ([SEEN[2000] + 15], "set_aside")], ids=["stuck", "wild"]
)
def test_a_faulty_ending_is_named_and_widens_the_intervals(model, ending, code):
    usual, forecast = (model.predict(600, 95, series=[*SEEN[:2000], *end], paths=100) for end in ([], ending))
    assert code in codes(forecast)
    assert width(forecast)[:5].mean() > 1.3 * width(usual)[:5].mean()
    assert forecast.paths[1:, 0].std() > 0.15 * width(forecast)[0]
    assert np.abs(forecast.intervals[0].upper).max() < TRAINING.max() + 0.5


def test_an_exact_model_is_as_unsure_as_a_noisy_history_is():
    values = generators.logistic(900)
    exact, noisy = rbfcast.fit(values[:300]), values + 0.01 * noise(900)
    bands = [exact.predict(1, 95, series=noisy[:end]).intervals[0] for end in range(400, 900, 10)]
    assert np.mean([band.lower <= truth <= band.upper for band, truth in zip(bands, noisy[400::10], strict=True)]) > 0.8


def test_one_step_that_a_law_has_wrong_does_not_bend_the_filtered_path():
    values = np.sin(0.3 * np.arange(100) + 1.0 * (np.arange(100) >= 80))
    noisy = (values + 0.01 * noise(100))[:, None]
    once, twice = (
        linear([2 * np.cos(0.3), -1], WAVE, kind, noise_ratio=5e-4, **more)[0].transitions[0]
        for kind, more in ((DenoisedTransitionModel, {}), (RobustTransitionModel, {"passes": 2}))
    )
    errors = [
        np.abs(transition.view(noisy, np.ones(noisy.shape, bool))[-5:, 0] - values[-5:]).max()
        for transition in (once, twice)
    ]
    assert errors[1] < errors[0] / 3


def test_intervals_widen_after_a_change_of_regime(model):
    changed = generators.lorenz(3000, s=14, r=28, b=8 / 3)[1500::3, 0] + 0.08 * noise(500)
    usual, forecast = (
        [model.predict(20, 80, series=one[:end]) for end in (300, 400, 500)] for one in (SEEN[2000:], changed)
    )
    assert np.mean([*map(width, forecast)]) > 2 * np.mean([*map(width, usual)])


@pytest.mark.parametrize("rate", [-1 / 300, 1 / 3000], ids=["rings down", "grows"])
def test_a_transient_is_not_held_to_an_attractor(rate):
    wave = np.exp(rate * np.arange(1500)) * np.sin(0.3 * np.arange(1500))
    model = rbfcast.fit(wave[:900] + 1e-5 * noise(900), centers=60)
    assert model.fitted.intervals.perturbation is model.fitted.intervals.by_target[0].blend is None
    np.testing.assert_allclose(model.predict(600).forecast, wave[900:], atol=0.1 * abs(wave[880:900]).max())


def linear(weights, values, transition=TransitionModel, **settings):
    series = series_of(values)
    predictor = Predictor.of("linear", series.schema, Embedding(len(weights)), linear=np.append(weights, 0)[:, None])
    return Dynamics((transition(predictor, **settings),), RecursionLimits.around(series)), series


WAVE = np.sin(0.3 * np.arange(600))


@pytest.mark.parametrize("growth", [0.8, 1.05], ids=["stalls", "runs away"])
def test_the_tether_brings_back_a_law_that_leaves_the_attractor_and_the_exponent_is_withheld(growth):
    dynamics, series = linear([2 * growth * np.cos(0.3), -(growth**2)], WAVE)
    guard, course = (
        AttractorGuard.of(series.values, 2),
        dynamics.start(ForecastBatch.at(series, np.array([600]), 2, 0)),
    )
    leash = GuardedRollout(guard, course)
    path = np.concatenate([leash.advance()[0][0, :, 0] for _ in range(10)])
    assert path[STAGE:].std() == pytest.approx(WAVE.std(), rel=0.1)
    assert largest_exponent(dynamics, series, None) is None


def test_a_path_that_strays_late_in_a_stage_keeps_its_first_steps():
    dynamics, series = linear([2 * 1.01 * np.cos(0.3), -(1.01**2)], WAVE)
    batch = ForecastBatch.at(series, np.array([600]), 2, STAGE)
    guard = replace(AttractorGuard.of(series.values, 2), radius=0.6)
    (path,), (strayed,) = GuardedRollout(guard, dynamics.start(batch)).advance()
    assert strayed
    np.testing.assert_array_equal(path[:10], dynamics.roll(batch)[0, :10])
    assert np.abs(path[-20:]).max() <= 1


def test_a_member_with_a_short_state_is_guarded_by_the_ensembles_long_one():
    dynamics, series = linear([2 * 1.05 * np.cos(0.3), -(1.05**2)], WAVE)
    perturbation = PerturbationEnsemble(surrogates_of(dynamics, series), AttractorGuard.of(series.values, 200), 0, 0, 0)
    assert free_runs(dynamics, series, perturbation) == []


def test_a_long_series_is_smoothed_in_blocks_that_leave_no_seams(model, monkeypatch):
    system = AutonomousDynamics.within(model.fitted.forecaster)
    whole = system.smoothed(series_of(SEEN[:2000]))
    monkeypatch.setattr(flow, "_BLOCK_ROWS", 700)
    assert model.report["networks"][0]["law"]
    np.testing.assert_allclose(system.smoothed(series_of(SEEN[:2000])), whole, atol=0.002)


def test_a_path_in_a_rut_of_its_own_is_brought_back():
    dynamics, series = linear([2 * np.cos(0.3), -1], WAVE)
    batch = ForecastBatch.at(series_of(1.15 * WAVE), np.array([600]), 2, 0)
    leash = GuardedRollout(replace(AttractorGuard.of(series.values, 2), radius=np.inf), dynamics.start(batch))
    spreads = [leash.advance()[0].std() / WAVE.std() for _ in range(60)]
    assert (np.mean(spreads[:45]), np.mean(spreads[50:])) == pytest.approx((1.15, 1), abs=0.02)


def test_the_tether_leaves_a_sound_law_alone_and_a_wave_has_no_chaos():
    dynamics, series = linear([2 * np.cos(0.3), -1], WAVE)
    guard, course = (
        AttractorGuard.of(series.values, 2),
        dynamics.start(ForecastBatch.at(series, np.array([600]), 2, 0)),
    )
    leash = GuardedRollout(guard, course)
    stages, strayed = zip(*(leash.advance() for _ in range(10)), strict=True)
    np.testing.assert_allclose(np.ravel(stages), np.sin(0.3 * np.arange(600, 600 + 10 * STAGE)), atol=1e-9)
    assert not np.any(strayed)
    assert mean_exponent(free_runs(dynamics, series, None))["per_step"] == pytest.approx(0, abs=1e-3)
    assert largest_exponent(dynamics, series, None) is None


def test_what_a_filter_leaves_of_the_noise_has_the_kalman_filters_variance():
    ratio, slope = 0.05, 0.9
    (transition,) = linear([slope], WAVE, DenoisedTransitionModel, noise_ratio=ratio)[0].transitions
    variance = 1.0
    for _ in range(60):
        variance = 1 / (1 / (slope**2 * variance + ratio) + 1)
    assert transition.leftover_noise(WAVE[:60, None], np.ones((60, 1), bool), noise((3000, 2, 60, 1)))[
        :, -1
    ].var() == pytest.approx(variance, rel=0.08)
