"""Whether to learn from the start of a series, if that looks like a warm-up or its law is thought to have changed."""

from collections.abc import Callable
from dataclasses import replace

from rbfcast.core.series import Series
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult, within

Choose = Callable[[CrossValidator, Progress], SelectionResult]


def with_or_without_past(
    whole: Series, since: CrossValidator, choose: Choose, progress: Progress
) -> tuple[CrossValidator, SelectionResult]:
    """Search with and without the rows before the change, on the same windows, and return the better."""
    every = _on_same_windows(whole, since)
    kept, fresh = choose(every, within(progress, 0, 0.45)), choose(since, within(progress, 0.45, 0.9))
    judge = every.by_log_max_error()
    with_past = judge.score_forecasts(every.backtest(*kept.tried))
    without = judge.score_forecasts(since.backtest(*fresh.tried))
    needed = policy.DETERMINISTIC_PAST_GAIN if fresh.verdict.deterministic else policy.STOCHASTIC_PAST_GAIN
    return (every, kept) if without - with_past > needed else (since, fresh)


def rows_after_warm_up(whole: Series, settled: CrossValidator, choice: SelectionResult) -> int:
    """Return how many of a series' last rows to learn from, given the choice that was made without its warm-up.

    What looks like a warm-up may be a rare part of an attractor, and a true one may last longer than it shows. So the
    best deterministic model is tried with all the rows, and with two and three times as many left out.
    """
    proposed = settled.splits.length
    if not choice.verdict.deterministic:
        return proposed
    judge = settled.latest().resized(policy.NOISY_STEPS, policy.SEARCH_WINDOWS).by_log_max_error()
    lengths = [len(whole) - times * (len(whole) - proposed) for times in range(policy.LONGEST_WARM_UP + 1)]
    scores = {
        rows: judge.score_forecasts(_on_same_windows(whole.tail(rows), judge).backtest(choice.tried[0]))
        for rows in lengths
        if rows == proposed or rows >= 2 * judge.splits.held
    }
    # No window may come back to a rare part, so the backtest shows only what it costs, and not what it is worth.
    scores[len(whole)] -= policy.RARE_STATES_WORTH * max(policy.NOISY_SCORE - scores[proposed], 0)
    scores[proposed] -= policy.CLEAR_GAIN
    return min(scores, key=scores.__getitem__)


def _on_same_windows(series: Series, validator: CrossValidator) -> CrossValidator:
    """Return a validator of a series that ends as the validator's does, with the same windows."""
    splits = validator.splits
    moved = replace(splits, origins=splits.origins + len(series) - splits.length, length=len(series))
    return CrossValidator.of(series, validator.options, moved)
