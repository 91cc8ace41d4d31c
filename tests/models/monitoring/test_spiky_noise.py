import numpy as np
import pytest

from rbfcast.monitoring.anomalies.detector import Detector, Stretch
from rbfcast.monitoring.anomalies.events import events_in
from rbfcast.monitoring.anomalies.spiky_noise import follow_spikiness, no_moments
from rbfcast.monitoring.anomalies.stretches import stretch_vectors

NOISES = {
    "heavy tails": lambda random, rows: random.standard_t(3, rows),
    "log-normal": lambda random, rows: random.lognormal(size=rows),
    "sparse counts": lambda random, rows: random.poisson(0.1, rows).astype(float),
}


def scores_of(values, training):
    """Return the scores after the training values, where each reading's forecast is their mean."""
    values = (values - values[:training].mean()) / np.ptp(values[:training])
    errors = values / (1.6 * np.quantile(np.abs(values[:training]), 0.995))
    never = np.zeros(len(values), bool)
    vectors = stretch_vectors(values, np.zeros(len(values)), errors, never, never, len(values))
    detector, _ = Detector.of(Stretch(0, vectors[:training], ~never[:training], ~never[:training]))
    return detector.after(Stretch(training, vectors[training:], ~never[training:], ~never[training:]))[1]


@pytest.mark.parametrize("kind", NOISES)
def test_young_spiky_noise_keeps_within_twice_the_rate_asked_for(kind):
    random = np.random.default_rng(0)
    feeds = [scores_of(NOISES[kind](random, 1300), 300) for _ in range(100)]
    for threshold, asked in (4, 10), (3, 100):
        assert sum(len(events_in(scores, 0, threshold, 100)) for scores in feeds) <= 2 * asked


def test_a_lasting_fault_in_spiky_noise_is_an_alarm():
    values = np.random.default_rng(0).standard_t(3, 1200)
    values[1100:] += 6
    assert 1100 <= events_in(scores_of(values, 1000), 1000, 4, 100)[-1].start < 1130


def test_only_heavy_tailed_errors_that_come_singly_are_spiky():
    random = np.random.default_rng(0)
    light = np.abs(random.normal(size=3000)) / 4.5
    heavy = np.abs(random.standard_t(3, 3000)) / 12
    clustered = light * random.lognormal(-1, 1, 100).repeat(30)
    with_gaps = np.where(random.random(3000) < 0.2, np.nan, heavy)
    kinds = light, heavy, clustered, with_gaps, np.zeros(100)
    assert [follow_spikiness(errors, no_moments())[-1] for errors in kinds] == [0, 1, 0, 1, 0]
