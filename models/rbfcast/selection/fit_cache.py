"""Candidates as they are served: together, in the user's units and within bounds."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace

import numpy as np

from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.calendar_adjusted import with_calendar
from rbfcast.learners.composite.column_subset import ColumnSubset, PerTargetForecaster
from rbfcast.learners.composite.ensemble import combined
from rbfcast.learners.composite.subsets import EnsembleLearner, PerTargetLearner
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.pipeline import Pipeline
from rbfcast.selection.prepared_data import PreparedData

_SAME_CALENDAR = 1.5  # times the first fold's rows, up to which a later fold uses that one's calendar effects


@dataclass(frozen=True, eq=False)
class FitCache:
    """Trains candidates on the beginnings of one series, and remembers each result.

    Short of the whole series, a candidate that is trained once learns from the first `settled` rows alone.
    Past those, a run is learnt from whole or not at all.
    """

    whole: Series
    options: FitOptions
    settled: int
    _prepared: dict[int, PreparedData] = field(default_factory=dict)
    _members: dict[tuple[Learner, int, bool], Forecaster] = field(default_factory=dict)
    _selected: dict[tuple[int, ...], "FitCache"] = field(default_factory=dict)

    def select(self, columns: tuple[int, ...]) -> "FitCache":
        """Return the cache of some columns, of which the first is the one target."""
        if columns not in self._selected:
            self._selected[columns] = FitCache(self.whole.select(columns), self.options, self.settled)
        return self._selected[columns]

    def prepared(self, rows: int) -> PreparedData:
        rows = self._whole_runs(rows)
        if rows not in self._prepared:
            is_near = self.settled < rows < min(_SAME_CALENDAR * self.settled, len(self.whole))
            earlier = self.prepared(self.settled) if is_near and self.whole.calendar else None
            self._prepared[rows] = PreparedData.of(self.whole.head(rows), self.options, earlier)
        return self._prepared[rows]

    def member(self, candidate: Learner, rows: int) -> Forecaster:
        """Return a candidate, trained on so many rows, as a forecaster in the user's units."""
        return self.ensemble((candidate,), rows)

    def ensemble(self, candidates: tuple[Learner, ...], rows: int) -> Forecaster:
        """Return several candidates as one. All but the dynamic ones see the series without its calendar."""
        if isinstance(each := candidates[0], PerTargetLearner):  # Each target's own search has trained its part.
            parts = [(self.select(part.columns).member(part.inner, rows), part.columns) for part in each.parts]
            return PerTargetForecaster(tuple(ColumnSubset(inner, np.array(columns)) for inner, columns in parts))
        if isinstance(group := candidates[0], EnsembleLearner) and len(candidates) == 1:
            return self.ensemble(group.members, rows)
        rows = self._whole_runs(rows)
        is_dynamic = candidates[0].dynamic
        lengths = {
            min(rows, self.settled) if member.trained_once and rows < len(self.whole) else rows for member in candidates
        }
        if len(lengths) > 1 or any(candidate.dynamic != is_dynamic for candidate in candidates):
            members = {candidate: self.member(candidate, rows) for candidate in candidates}
            return combined([members[candidate] for candidate in candidates])
        (rows,) = lengths
        prepared = self.prepared(rows)
        is_adjusted = bool(prepared.adjustments) and not is_dynamic
        inner = combined([self._learnt(candidate, rows, is_adjusted) for candidate in candidates])
        if is_adjusted:
            return with_calendar(Transformed(inner, prepared.adjusted_rescale), prepared.adjustments)
        return Transformed(inner, prepared.rescale)

    def without_holidays(self) -> "FitCache":
        """Return a cache of the candidates that are already trained, whose forecasts take no holiday into account."""
        prepared = {rows: data.without_holidays() for rows, data in self._prepared.items()}
        selected = {columns: cache.without_holidays() for columns, cache in self._selected.items()}
        return replace(self, _prepared=prepared, _selected=selected)

    def _whole_runs(self, rows: int) -> int:
        """Return the number of rows without the beginning of a held-out run."""
        if not self.whole.joins or rows <= self.settled:
            return rows
        edges = self.whole.run_edges
        return max(int(edges[bisect_right(edges, rows) - 1]), self.settled)

    def _learnt(self, candidate: Learner, rows: int, is_adjusted: bool) -> Forecaster:
        key = candidate, rows, is_adjusted
        if key not in self._members:
            prepared = self.prepared(rows)
            self._members[key] = (
                combined([self._learnt(member, rows, is_adjusted) for member in candidate.members])
                if isinstance(candidate, EnsembleLearner)
                else candidate.learn(prepared.adjusted if is_adjusted else prepared.series)
            )
        return self._members[key]


@dataclass(frozen=True)
class PipelineLearner:
    """The one learner that is both backtested and trained for the model. It takes the cache's series or a head."""

    candidates: tuple[Learner, ...]
    fit_cache: FitCache

    def learn(self, series: Series) -> Pipeline:
        first, whole = int(series.scored.argmax()), self.fit_cache.whole
        if series.start != whole.start or series.values[first, 0] != whole.values[first, 0]:
            raise ValueError("this is not the fit cache's series")
        forecaster = self.fit_cache.ensemble(self.candidates, len(series))
        return self.fit_cache.prepared(len(series)).around(forecaster)

    @property
    def trained_once(self) -> bool:
        return all(candidate.trained_once for candidate in self.candidates)
