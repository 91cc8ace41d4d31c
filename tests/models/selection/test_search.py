"""The search among deterministic networks, and the evidence that a choice leaves."""

from functools import cache

import numpy as np
import pytest

import rbfcast
from rbfcast.core.blas import one_thread
from rbfcast.core.options import FitOptions
from rbfcast.data import generators
from rbfcast.learners.deterministic.kernel_network import DenoisingNetwork
from rbfcast.learners.deterministic.kernel_space import NOISE_FREE
from rbfcast.learners.deterministic.polynomial_map import PolynomialMap
from rbfcast.learners.stochastic.averaged_smoothing import AveragedSmoothing
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator
from rbfcast.selection.deterministic import DeterministicSearch
from rbfcast.selection.splits import Splits
from rbfcast.selection.stochastic import select_ensemble
from rbfcast.selection.votes import apportion
from samples import noise, series_of

GLASS = generators.mackey_glass(1000)[::2]


def searched(values, **options):
    series = series_of(values)
    search = DeterministicSearch(CrossValidator.of(series, FitOptions(**options), Splits.plan(series.scored, 20, 4)))
    with one_thread():
        probe = search.probes()[0]
        return probe, search.select(probe, lambda *_: None).candidates, search.scores


@cache
def selection(name):
    values = {"logistic": generators.logistic(300), "walk": noise(300).cumsum()}[name]
    report = rbfcast.fit(values).report
    return report["selection"], report["networks"]


def test_a_polynomial_map_is_won_by_the_flat_limit():
    probe, leaders, scores = searched(generators.logistic(300))
    assert probe.ridge <= NOISE_FREE
    assert isinstance(leaders[0], PolynomialMap)
    assert (
        scores[leaders[0]]
        == min(scores.values())
        < min(score for other, score in scores.items() if not isinstance(other, PolynomialMap))
    )


def test_noise_is_met_with_a_ridge_and_a_denoising_network_races_the_plain_one():
    probe, leaders, scores = searched(GLASS + 0.01 * noise(500), centers=80)
    assert probe.ridge > NOISE_FREE
    assert leaders[0].ridge > NOISE_FREE
    assert any(isinstance(network, DenoisingNetwork) for network in scores)
    assert scores[leaders[-1]] <= scores[leaders[0]] + policy.NOISY.margin.offset


def test_every_network_that_is_tried_keeps_the_users_settings():
    _, _, scores = searched(GLASS, dimension=5, delay=3, lead=2, centers=40)
    assert {(one.embedding.dimension, one.embedding.delay, one.embedding.lead) for one in scores} == {(5, 3, 2)}


def test_no_block_has_a_say_in_the_committee_that_forecasts_it(monkeypatch):
    validator = CrossValidator.planned(series_of(noise(120)), FitOptions(), 3, 4)
    candidates = [AveragedSmoothing(family, 3) for family in ("ets", "theta", "damped")]
    far = validator.resized(validator.far_horizon)
    monkeypatch.setattr(CrossValidator, "resized", lambda *_: far)
    for block, candidate in enumerate(candidates):  # each is exact in one block, and the worst in the next
        far.errors(candidate)[:] = np.choose((far.blocks - block) % 3, [0, 9, 1])
    choice = select_ensemble(validator, candidates, lambda *_: None)
    assert [candidates.index(ensemble[0]) for ensemble in choice.out_of_block] == [2, 0, 1]


@pytest.mark.parametrize(("name", "kind"), [("logistic", "deterministic"), ("walk", "measured")])
def test_the_report_says_why(name, kind):
    evidence, networks = selection(name)
    assert evidence["treated_as"] == kind
    # Over a linear model's error: networks learn a map all but exactly, and can learn nothing more of a random walk.
    low, high = {"deterministic": (0, 0.01), "measured": (0.8, 2)}[kind]
    assert low <= evidence["screen"]["pilots"] < high
    scores = [row["score"] for row in evidence["ranking"]]
    assert scores == sorted(scores)
    assert len(networks) <= len(scores) <= evidence["tried"]
    chosen = [row["network"]["method"] for row in evidence["ranking"] if row["chosen"]]
    assert sorted(chosen) == sorted(network["method"] for network in networks)
    if kind == "deterministic":  # elsewhere a baseline's prior may lift it past a better score
        assert len(networks) < len(scores)
        assert np.all([row["chosen"] for row in evidence["ranking"][: len(networks)]])


def test_votes_follow_the_prior_until_the_backtest_is_long_or_clear():
    priors = {"baseline": 3, "other": 1}
    assert apportion({"baseline": 1.0, "other": 1.0}, priors, 2).count("baseline") == 12
    assert apportion({"baseline": 1.1, "other": 1.0}, priors, 2).count("baseline") == 11
    assert apportion({"baseline": 1.1, "other": 1.0}, priors, 400).count("baseline") == 2
    assert apportion({"baseline": 0.01, "other": 0.0}, priors, 1) == 16 * ["other"]
