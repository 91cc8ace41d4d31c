"""The anomaly detector: a reading is strange if its views lie far from all that the series has shown before."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.monitoring.anomalies.centers import Centers
from rbfcast.monitoring.anomalies.peaks import Peaks
from rbfcast.monitoring.anomalies.views import ERROR_COLUMN, VIEWS


@dataclass(frozen=True, eq=False)
class Stretch:
    """One target's readings at consecutive positions, as the detector sees them."""

    start: int
    vectors: Floats  # see `view_vectors`
    observed: Flags  # the rows that have a reading
    learnt: Flags  # those that may become centers

    @property
    def end(self) -> int:
        return self.start + len(self.vectors)

    def with_gaps(self, scores: Floats) -> Floats:
        """Return the scores with NaN for the rows that have no reading."""
        return np.where(self.observed, scores, np.nan)


@dataclass(frozen=True, eq=False)
class Detector:
    """What is normal for one target: the centers of each view, and how far from them readings have been."""

    centers: tuple[Centers, ...]
    peaks: Peaks

    @classmethod
    def of(cls, training: Stretch) -> tuple["Detector", Floats]:
        """Learn from a training series. Return the detector, and each row's score against all the others."""
        centers, _ = _learn((Centers.empty(),) * len(VIEWS), training)
        distances = _distances(centers, training)
        peaks = Peaks.of(distances)
        return cls(centers, peaks), training.with_gaps(peaks.scores(distances))

    def scores(self, stretch: Stretch) -> Floats:
        """Return the scores of earlier readings, against those before and after them, and learn nothing."""
        return stretch.with_gaps(self.peaks.scores(_distances(self.centers, stretch)))

    def after(self, new: Stretch) -> tuple["Detector", Floats]:
        """Return the detector that has learnt from new readings, and the score that each had when it came."""
        centers, distances = _learn(self.centers, new)
        peaks, scores = self.peaks.after(distances)
        return Detector(centers, peaks), new.with_gaps(scores)

    def corrected(self, changed: Stretch) -> tuple["Detector", Floats]:
        """Return the detector with the centers of these positions learnt again, and their new scores."""
        others = tuple(centers.without(changed.start, changed.end) for centers in self.centers)
        detector = replace(self, centers=_learn(others, changed)[0])
        return detector, detector.scores(changed)


def highest_scores(by_target: Sequence[Floats]) -> Floats:
    """Return each row's highest score. Any target may raise an alarm, so each has an equal share of the rate."""
    return np.asarray((np.fmax.reduce(by_target) - np.log10(len(by_target))).clip(0))


def for_each_target(
    step: Callable[[Detector, Stretch], tuple[Detector, Floats]],
    detectors: Iterable[Detector],
    stretches: Iterable[Stretch],
) -> tuple[tuple[Detector, ...], Floats]:
    """Apply `Detector.after` or `Detector.corrected`. Return the new detectors, and each row's highest score."""
    results = [step(detector, stretch) for detector, stretch in zip(detectors, stretches, strict=True)]
    return tuple(detector for detector, _ in results), highest_scores([scores for _, scores in results])


def _learn(by_view: tuple[Centers, ...], stretch: Stretch) -> tuple[tuple[Centers, ...], Floats]:
    results = [
        centers.after(stretch.vectors[:, view.columns], stretch.start, view.window, stretch.learnt)
        for centers, view in zip(by_view, VIEWS, strict=True)
    ]
    distances = [distances for _, distances in results]
    return tuple(centers for centers, _ in results), np.column_stack([*distances, stretch.vectors[:, ERROR_COLUMN]])


def _distances(by_view: tuple[Centers, ...], stretch: Stretch) -> Floats:
    """Return each view's distances, and last the reading's distance from its forecast; shape (rows, views + 1)."""
    distances = [
        centers.distances(stretch.vectors[:, view.columns], stretch.start, view.window)
        for centers, view in zip(by_view, VIEWS, strict=True)
    ]
    return np.column_stack([*distances, stretch.vectors[:, ERROR_COLUMN]])
