"""Choosing a few calendar features among thousands, by stepwise regression on a whitened series.

A feature must be significant within its family, and must show on most of its occasions, whatever the noise's tails.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.preprocessing.calendar.dictionary import Dictionary
from rbfcast.preprocessing.calendar.whitening import Whitening

_FALSE_RATE = 0.0007  # of each family and sign
_EXPECTED_RATE = 0.005  # the same, for days that the user named
_RANK_ALLOWANCE = 0.5  # standard errors; ranks understate a large effect that has come only a few times
_EXPECTED_RANKS = 1.8  # standard errors, by ranks, that are enough for days that the user named
_CONSISTENT = 2.5  # standard errors, by the scatter of a feature's own occasions
_LEAST_SIZE = 0.5  # standard deviations of the noise; a smaller effect would not improve a forecast
_SHORTLIST = 32  # features that are whitened and tested exactly, in each round
_ROUNDS = 8
_MOST_FEATURES = 60
_SCREENED = 0.8  # of its threshold, that a feature's rough t statistic must reach
_PROBES = 24  # random vectors, from which the whitened length of every feature is estimated
_YEARLY_KINDS = ("date", "weekday_of_one_month")
_LEAST_NOISE = 1e-4  # of the series' size
_LEAST_LENGTH = 0.02  # squared, of a whitened feature; a shorter one is part of a season, or of those chosen


@dataclass(frozen=True, eq=False)
class FeatureSearch:
    """The search on one series, whose rows each span some of the dictionary's days."""

    dictionary: Dictionary
    first: Integers  # the dictionary's column for each row's first day
    after: Integers
    whitening: Whitening

    def columns(self, features: Integers | list[int]) -> Floats:
        """Return how many days of each feature each row holds; shape (rows, features)."""
        matrix = self.dictionary.matrix
        days = np.zeros((len(features), matrix.shape[1] + 1))
        for row, feature in zip(days, features, strict=True):
            cells = slice(matrix.indptr[feature], matrix.indptr[feature + 1])
            row[matrix.indices[cells] + 1] = matrix.data[cells]
        sums = days.cumsum(axis=1)
        return np.asarray((sums[:, self.after] - sums[:, self.first]).T)

    def run(self, values: Floats) -> list[int]:
        """Return the features that the values show."""
        whitened = self.whitening.apply(values)
        chosen: list[int] = []
        basis = np.empty((len(values), 0))
        residuals = whitened
        rejected = np.zeros(len(self.dictionary.labels), bool)
        for _ in range(_ROUNDS):
            shortlist, thresholds = self._screen(residuals, rejected)
            if not len(shortlist):
                break
            count = len(chosen)
            raw = self.columns(shortlist)
            columns = self.whitening.apply(raw)
            columns -= basis @ (basis.T @ columns)
            while len(chosen) < min(_MOST_FEATURES, self.whitening.freedom // 4):
                best = self._best(shortlist, thresholds, raw, columns, residuals, len(chosen))
                if best is None:
                    break
                chosen.append(int(shortlist[best]))
                direction = columns[:, best] / np.linalg.norm(columns[:, best])
                basis = np.column_stack([basis, direction])
                residuals = residuals - direction * (direction @ residuals)
                columns -= np.outer(direction, direction @ columns)
            if len(chosen) == count:
                if len(shortlist) < _SHORTLIST or rejected.any():
                    break
                rejected[shortlist] = True
        return self._pruned(chosen, whitened)

    def _screen(self, residuals: Floats, rejected: Flags) -> tuple[Integers, Floats]:
        """Return the most promising features, and the t statistic that each needs."""
        scores = np.column_stack([_normal_scores(residuals, residuals), residuals / (residuals.std() + 1e-300)])
        statistics, plain = np.abs(self._products(self.whitening.adjoint(scores))).T / self._lengths
        thresholds = self._thresholds.copy()
        for members in self._crowds:
            spread = np.partition(statistics[members], len(members) // 2)[len(members) // 2] / ndtri(0.75)
            thresholds[members] *= max(spread, 1)
        margins = statistics / np.where(self._is_expected, _EXPECTED_RANKS, thresholds)
        promising = np.flatnonzero((margins > _SCREENED) & ~rejected)
        order = np.argsort((thresholds**2 - plain**2)[promising], kind="stable")
        shortlist = np.sort(promising[order[:_SHORTLIST]])
        return shortlist, thresholds[shortlist]

    def _best(
        self, shortlist: Integers, thresholds: Floats, raw: Floats, columns: Floats, residuals: Floats, used: int
    ) -> int | None:
        """Return the place in the shortlist of the best feature that passes every test; None if none does."""
        squares = np.einsum("ij,ij->j", columns, columns)
        sizes = residuals @ columns / np.where(squares > _LEAST_LENGTH, squares, np.inf)
        gains = sizes**2 * squares
        variances = (residuals @ residuals - gains) / (self.whitening.freedom - used - 1)
        variances = np.maximum(variances, _LEAST_NOISE**2)
        matters = np.abs(sizes) * np.ptp(raw, axis=0) > _LEAST_SIZE * np.sqrt(variances)
        margins = np.where(matters, gains / variances - thresholds**2, 0)
        for place in np.argsort(-margins, kind="stable")[: np.sum(margins > 0)].tolist():
            ranks, consistency = _recurrence(raw[:, place], columns[:, place], residuals)
            if self._is_expected[shortlist[place]]:
                if ranks > _EXPECTED_RANKS and (np.isnan(consistency) or consistency > _EXPECTED_RANKS):
                    return int(place)
            elif ranks > thresholds[place] - _RANK_ALLOWANCE and consistency > _CONSISTENT:
                return int(place)
        return None

    def _pruned(self, chosen: list[int], whitened: Floats) -> list[int]:
        """Drop, one at a time, the features that later ones have made idle."""
        if len(chosen) < 2:
            return chosen
        columns = self.whitening.apply(self.columns(chosen))
        gram = columns.T @ columns
        moments = whitened @ columns
        kept = np.arange(len(chosen))
        while len(kept) > 1:
            inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
            sizes = inverse @ moments[kept]
            variance = (whitened @ whitened - sizes @ moments[kept]) / (self.whitening.freedom - len(kept))
            errors = np.sqrt(np.diag(inverse) * max(float(variance), _LEAST_NOISE**2))
            margins = np.abs(sizes) / errors / self._thresholds[chosen][kept]
            if margins.min() > _SCREENED:
                break
            kept = np.delete(kept, margins.argmin())
        return [chosen[place] for place in kept]

    def _products(self, columns: Floats) -> Floats:
        """Return the product of every feature with each column of (rows, columns); shape (features, columns)."""
        rows, days = self._cells
        by_day = np.zeros((self.dictionary.matrix.shape[1], columns.shape[1]))
        by_day[days] = columns[rows]
        return np.asarray(self.dictionary.matrix @ by_day)

    @cached_property
    def _cells(self) -> tuple[Integers, Integers]:
        """The row and the dictionary's column of each day that the rows hold."""
        counts = self.after - self.first
        rows = np.repeat(np.arange(len(counts)), counts)
        return rows, np.arange(len(rows)) + (self.after - counts.cumsum())[rows]

    @cached_property
    def _lengths(self) -> Floats:
        """About the norm of each whitened feature, by Hutchinson's estimator; infinite if nothing is left of it."""
        products = self._products(self.whitening.adjoint(_probes(len(self.first))))
        squares = np.einsum("ij,ij->i", products, products) / _PROBES
        return np.where(squares > _LEAST_LENGTH, np.sqrt(squares), np.inf)

    @cached_property
    def _is_expected(self) -> Flags:
        return np.array([family.is_expected for family in self.dictionary.families])[self.dictionary.family_of]

    @cached_property
    def _thresholds(self) -> Floats:
        """The t statistic that each feature needs, by Bonferroni's correction within its family."""
        families = self.dictionary.families
        sizes = np.bincount(self.dictionary.family_of, np.isfinite(self._lengths), len(families)).clip(1)
        rates = np.array([_EXPECTED_RATE if family.is_expected else _FALSE_RATE for family in families])
        return np.asarray(-stdtrit(self.whitening.freedom, rates / sizes)[self.dictionary.family_of])

    @cached_property
    def _crowds(self) -> list[Integers]:
        """The usable features of each family that covers the year, whose spread is their yardstick.

        That is Efron's empirical null. It leaves a rough yearly season, in which every week stands out, to the seasons.
        """
        indices = [index for index, family in enumerate(self.dictionary.families) if family.kind in _YEARLY_KINDS]
        crowds = [
            np.flatnonzero(np.isfinite(self._lengths) & (self.dictionary.family_of == index)) for index in indices
        ]
        return [members for members in crowds if len(members)]


def _probes(rows: int) -> Floats:
    """Return the same standard normal numbers for any series; shape (rows, probes)."""
    return _normals(1 << rows.bit_length())[:rows]


@cache
def _normals(rows: int) -> Floats:
    return np.random.default_rng(0).standard_normal((rows, _PROBES))


def _normal_scores(values: Floats, sample: Floats) -> Floats:
    """Return the normal quantile of each value's rank in the sample (van der Waerden's scores)."""
    ordered = np.sort(sample)
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")) / 2
    return np.asarray(ndtri((ranks + 0.25) / (len(sample) + 0.5)))


def _recurrence(raw: Floats, column: Floats, residuals: Floats) -> tuple[float, float]:
    """Return two t statistics of a feature's occasions: by their ranks among the residuals, and by their scatter.

    The second is NaN if there is only one occasion.
    """
    is_on = raw > raw.min()
    occasions = (np.cumsum(np.diff(is_on, prepend=False) & is_on) - 1).clip(0)
    weights = np.bincount(occasions, column**2) + 1e-300
    moments = np.bincount(occasions, column * residuals)
    size = moments.sum() / weights.sum()
    scores = _normal_scores(np.sign(size) * moments / np.sqrt(weights), np.sign(size) * (residuals - size * column))
    ranks = float(np.sqrt(weights / weights.sum()) @ scores)
    count = len(weights)
    if count == 1:
        return ranks, np.nan
    scatter = np.sqrt(np.sum((moments - size * weights) ** 2) * count / (count - 1))
    return ranks, float(abs(moments.sum()) / (scatter + 1e-300))
