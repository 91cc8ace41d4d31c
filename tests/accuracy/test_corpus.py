"""A seeded part of the benchmarks' corpus, against baselines that need no fitting."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def corpus(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("corpus")


def first_samples(corpus, name, count):
    (source,) = (source for source in corpus.SOURCES if source.name == name)
    return [source.make(number) for number in range(count)]


def geometric_mean(ratios):
    return np.exp(np.mean(np.log(ratios)))


@pytest.mark.parametrize(
    ("source", "count", "allowed"),
    [
        ("damped cycle", 2, 0.6),
        ("wandering slope", 2, 0.85),
        ("additive season", 2, 1.0),
        ("hours", 1, 1.0),
        ("new slope", 2, 0.85),
        ("weekly counts", 2, 0.6),
        ("load and weather", 1, 0.3),
    ],
)
def test_the_error_over_seasonal_naives_stays_within_its_bound(corpus, source, count, allowed):
    ratios = [sample.auto_error() / sample.naive_error() for sample in first_samples(corpus, source, count)]
    assert geometric_mean(ratios) < allowed


def test_a_plant_is_simulated_to_near_its_noise_floor(corpus):
    (sample,) = first_samples(corpus, "saturated resonance", 1)
    assert sample.auto_error() < 2.5 * np.abs(sample.values - sample.truth).mean()


def test_every_kind_has_sources_in_both_parts(corpus):
    assert {(source.kind, source.part) for source in corpus.SOURCES} == {
        (kind, part) for kind in corpus.KINDS for part in ("work", "report")
    }


@pytest.mark.usefixtures("corpus")
def test_each_rule_of_the_ablation_changes_constants_that_exist():
    for name, rule in import_module("ablation").RULES.items():
        assert all(getattr(rule.module, constant) != value for constant, value in rule.neutral.items()), name
