"""The inputs of the steps ahead: from the user's plan, from the rows that ended the history, and from the calendar."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, counted, listed, quoted
from rbfcast.core.gaps import interpolate_gaps, observed_lengths
from rbfcast.core.notices import Notice
from rbfcast.core.schema import spans
from rbfcast.core.series import Series
from rbfcast.reading.ahead import future_in_row_order, future_on_steps, holiday_column
from rbfcast.reading.flags import plan_without_blanks
from rbfcast.reading.plans import Plan


@dataclass(frozen=True, eq=False)
class FutureInputs:
    """A history, and what is given of the steps that follow its last row."""

    history: Series
    given: Floats | None  # (steps, the columns of the user's inputs) with NaN for a gap, from the first trailing gap on
    notices: tuple[Notice, ...] = ()
    holds: bool = False  # whether an input keeps its last value where its plan ends

    @classmethod
    def of(cls, history: Series, plan: Plan | None, is_new: bool) -> "FutureInputs":
        """A plan replaces the future of the training series, and follows the last row of new history."""
        sent = history.future
        if plan is None:
            return cls(history, sent)
        width, notices = plan.values.shape[1], plan.repairs
        if plan.stamps and history.calendar:
            return cls(history, _by_date(history, plan), notices)
        before = np.full((history.trailing, width), np.nan)
        if sent is not None and not is_new:  # the rows of a feed that had inputs and no target
            before[: len(sent)] = sent[: len(before)]
        elif sent is not None:
            before, history = sent, replace(history, trailing=len(sent))
            message = (
                f"The history ends in {counted(len(sent), 'row')} with no target; step 1 follows the last of them."
            )
            notices += (Notice("trailing_gaps_dropped", message),)
        return cls(history, np.vstack([before, future_in_row_order(plan.values, plan.stamps)]), notices)

    @property
    def planned(self) -> int:
        """How many steps of the forecast every input reaches."""
        return 0 if self.given is None else max(int(observed_lengths(self.given).min()) - self.history.trailing, 0)

    def inputs(self, horizon: int) -> tuple[Floats, list[Notice]]:
        """Of shape (trailing gaps + horizon, input columns), with no gaps."""
        history, schema, notices = self.history, self.history.schema, list(self.notices)
        steps = history.trailing + horizon
        parts = [np.empty((steps, 0))]
        if schema.predicted == len(schema.variables):
            return parts[0], notices
        if schema.inputs and self._is_complete(steps):
            assert self.given is not None
            parts.append(self.given[:steps])
        elif schema.inputs:
            given = self._held(steps) if self.holds else self._reaching(horizon)
            notices += self._held_notices(horizon) if self.holds else []
            if schema.flag_columns and np.isnan(given).any():  # A dated plan may list only the days of its events.
                given, blanks = plan_without_blanks(given[:steps], schema)
                notices += blanks
            known = np.vstack([history.values[-1, schema.predicted :][: given.shape[1]], given])
            parts.append(interpolate_gaps(known, ~np.isnan(known))[1 : steps + 1])
            missing = np.isnan(given[history.trailing : steps])
            if names := [source.name for source, columns in spans(schema.inputs) if missing[:, columns].any()]:
                where = f"{counted(int(missing.any(axis=1).sum()), 'step')} of the future of {listed(names)}"
                notices.append(Notice("future_gaps_filled", f"Filled gaps in {where} by interpolation."))
        if schema.holidays:
            holidays, doubts = holiday_column(schema, history.calendar, np.arange(1, steps + 1))
            parts.append(holidays[:, None])
            notices += doubts
        return np.concatenate(parts, axis=1), notices

    def _is_complete(self, steps: int) -> bool:
        """Return whether every input is given for each of so many steps."""
        return self.given is not None and len(self.given) >= steps and not np.isnan(self.given[:steps]).any()

    def _held(self, steps: int) -> Floats:
        """Return `steps` rows or more, in which each input goes on at its last value."""
        schema = self.history.schema
        width = spans(schema.inputs)[-1][1].stop
        given = np.empty((0, width)) if self.given is None else self.given
        rows = np.vstack([self.history.values[-1, schema.predicted :][:width], given, np.empty((steps, width))])
        for column, length in zip(rows.T, observed_lengths(given), strict=True):
            column[length + 1 :] = column[length]
        return rows[1:]

    def _held_notices(self, horizon: int) -> list[Notice]:
        """Return a warning that names the inputs whose plans end before the horizon, if any do."""
        planned = self._planned_by_input()
        if not (short := [name for name, steps in planned.items() if steps < horizon]):
            return []
        held = counted(horizon - min(planned.values()), "step")
        message = f"Kept {listed(short)} at the last known value, as the plan lacks the last {held}."
        return [Notice("inputs_held", message)]

    def _planned_by_input(self) -> dict[str | None, int]:
        """Return how many steps of the forecast each input reaches, by its name."""
        inputs = self.history.schema.inputs
        if self.given is None:
            return {source.name: 0 for source in inputs}
        steps = np.maximum(observed_lengths(self.given) - self.history.trailing, 0)
        return {source.name: int(steps[columns.start]) for source, columns in spans(inputs)}

    def _reaching(self, horizon: int) -> Floats:
        inputs = self.history.schema.inputs
        if self.given is None:
            raise InputError(
                f"the forecast needs the future of {listed(source.name for source in inputs)}; send future, with a "
                f"list of {counted(horizon, 'value')} for each (over HTTP, by POST /predict), or end the series in "
                "rows that have inputs and no target",
                "future_required",
            )
        for name, count in self._planned_by_input().items():
            if count < horizon:
                raise InputError(
                    f"the future of {quoted(name)} has {counted(count, 'step')} and the forecast needs {horizon}; "
                    f"send future with {horizon} for each input, or give hold_inputs to keep their last values"
                    f"{', or forecast less far' if count else ''}",
                    "future_too_short",
                )
        return self.given


def _by_date(history: Series, plan: Plan) -> Floats:
    """Until the plan begins, the rows that ended the history hold."""
    calendar, stamps, sent = history.calendar, plan.stamps, history.future
    assert calendar is not None and stamps is not None
    given = future_on_steps(plan.values, stamps, calendar, history.schema.reading.get("frequency"))
    late = int(np.isnan(given).all(axis=1).argmin()) if len(given) else 0
    if not len(given) or late > (0 if sent is None else len(sent)):
        first = (calendar.timestamps(np.array([1])) or ["the next step"])[0]
        raise InputError(
            f"future has no row for {first}, where the forecast begins; send it from there, or without times",
            "future_too_short",
        )
    if sent is not None:
        given[:late] = sent[:late]
    return given
