"""Double-double arithmetic, against exact fractions and long decimals."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

from rbfcast.core.embedding import Embedding
from rbfcast.data import generators
from rbfcast.learners.deterministic.kernel_network import KernelNetwork
from rbfcast.rbf import double_double
from rbfcast.rbf.double_double import Pair
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.precise_network import PreciseNetwork
from samples import forecast, noise, series_of


def exact(pair):
    return Fraction(pair[0]) + Fraction(pair[1])


def test_each_operation_keeps_thirty_digits():
    for high, low, other_high, other_low in np.abs(noise((50, 4))) * [1, 1e-17, 3, 1e-17] + [0.5, 0, 2, 0]:
        left, right = Pair(high, low), Pair(other_high, other_low)
        results = {
            double_double.add(left, right): exact(left) + exact(right),
            double_double.subtract(left, right): exact(left) - exact(right),
            double_double.multiply(left, right): exact(left) * exact(right),
            double_double.divide(left, right): exact(left) / exact(right),
        }
        assert all(abs(exact(found) - wanted) < 1e-30 for found, wanted in results.items())
        assert abs(exact(double_double.square_root(left)) ** 2 - exact(left)) < 1e-30


def solved(matrix, right):
    """Gaussian elimination on lists."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for at, pivot in enumerate(rows):
        for row in rows[:at] + rows[at + 1 :]:
            factor = row[at] / pivot[at]
            row[:] = [value - factor * other for value, other in zip(row, pivot, strict=True)]
    return [row[-1] / row[at] for at, row in enumerate(rows)]


@pytest.mark.parametrize(("shape", "odd"), [("rational", False), ("multiquadric", True)])
def test_a_precise_network_is_kernel_ridge_with_sixty_digits(shape, odd):
    centers, points = np.split(np.round(noise((45, 2)) * 2**16) / 2**20, [40])
    targets = np.sin(9 * centers[:, :1] + centers[:, 1:])

    def unit(point, center):
        q = sum((Decimal(a) - Decimal(b)) ** 2 for a, b in zip(point, center, strict=True)) / 2
        return (1 + q / 4) ** -4 if shape == "rational" else 1 / (1 + 2 * q).sqrt()

    def responses(point):
        return [unit(point, center) - (unit(-point, center) if odd else 0) for center in centers]

    with localcontext(prec=60):
        matrix = [responses(center) for center in centers]
        for at, row in enumerate(matrix):
            row[at] += Decimal("1e-22")
        weights = solved(matrix, map(Decimal, targets[:, 0]))
        wanted = [float(sum(a * b for a, b in zip(responses(point), weights, strict=True))) for point in points]

    network = PreciseNetwork.interpolating(Units(centers, np.ones(40), shape, odd), targets, 1e-22)
    np.testing.assert_allclose(network(points)[:, 0], wanted, atol=1e-13)
    assert np.abs(Network(network.units, network.weights)(points)[:, 0] - wanted).max() > 1e-11
    if not odd:
        slopes = np.cos(9 * points[:, :1] + points[:, 1:]) * [9, 1]
        np.testing.assert_allclose(network.slopes(points)[:, 0], slopes, atol=1e-3)


def test_the_extra_digits_make_a_clean_forecast_a_hundred_times_closer():
    series = series_of(generators.lorenz(3300)[1000::2])
    errors = []
    for ridge, sharpness in (1e-13, 0.5), (1e-25, 0.03):
        network = KernelNetwork(Embedding(1), 400, 400, sharpness=sharpness, ridge=ridge).learn(series.head(1000))
        errors.append(np.abs(forecast(network, series, 1000, 50) - series.values[1000:1050]).max())
    assert errors[1] < errors[0] / 100
