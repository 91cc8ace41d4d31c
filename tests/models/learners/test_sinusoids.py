import numpy as np
import pytest

import rbfcast
from rbfcast.learners.stochastic.sinusoids import strongest_frequencies
from samples import noise

TIME = np.arange(240)
TONES = np.sin(2 * np.pi * TIME / 11.3) + 0.7 * np.sin(2 * np.pi * TIME / 14.9 + 1)


def test_two_close_tones_are_found_and_noise_has_none():
    found = strongest_frequencies(TONES + 0.3 * noise(240))
    assert sorted(1 / np.array(found)) == pytest.approx([11.3, 14.9], rel=0.005)
    assert strongest_frequencies(noise(240)) == []


def test_two_close_tones_are_forecast_far_below_their_noise():
    forecast = rbfcast.fit(TONES[:200] + 0.3 * noise(200), horizon=40).predict().forecast
    assert np.abs(forecast - TONES[200:]).mean() < 0.1
