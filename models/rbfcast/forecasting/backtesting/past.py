"""A series as it would have been read at a cutoff."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import listed, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.schema import Schema, Source, spans
from rbfcast.core.series import Series


@dataclass(frozen=True, eq=False)
class Past:
    series: Series  # whose `future` is the inputs' true values
    notices: tuple[Notice, ...]


def same_origin(series: Series, reference: Series, origin: int) -> int:
    """Return how many of a series' rows are no later than the reference's cutoff. Undated series end together."""
    if series.calendar is None or reference.calendar is None:
        return origin + len(series) - len(reference)
    cutoff = reference.calendar.times(np.array([reference.calendar.moved(origin - len(reference)).last]))
    step = series.calendar.nearest_steps(cutoff)
    is_later = series.calendar.times(series.calendar.last + step * series.calendar.step) > cutoff
    return len(series) + int(step[0]) - int(is_later[0])


def origin_in(reread: Series, whole: Series, origin: int) -> int:
    """Return an origin of the whole series as one of its rereading, which may have other gaps at either end."""
    if whole.calendar:
        return same_origin(reread, whole, origin)
    if whole.numbering and reread.numbering and not whole.joins:
        return origin + round((whole.numbering.first - reread.numbering.first) / whole.numbering.step)
    return origin + len(reread) + reread.trailing - len(whole) - whole.trailing


def as_it_stood(whole: Series, origin: int, horizon: int, trained: Schema | None = None) -> Past:
    """Return the first `origin` rows. Text inputs get the categories seen so far, or those of the `trained` schema."""
    schema = whole.schema
    end = int(np.flatnonzero(whole.scored[:origin])[-1]) + 1
    past = replace(whole.head(end), trailing=origin - end, repairs=(), compared=None, rereadings=())
    if not schema.inputs:
        return Past(past, ())
    sent = slice(schema.sent)
    run_end = whole.run_around(np.array([origin - 1]))[1]
    rows = np.minimum(np.arange(end, origin + horizon), run_end - 1)  # Inputs are held past the end of the run.
    future = whole.values[:, sent].take(rows, axis=0)
    if not schema.categories:
        return Past(replace(past, future=future[:, schema.predicted :]), ())

    sources = (
        trained.sources
        if trained
        else [_with_seen_categories(source, columns, past) for source, columns in spans(schema.sources)]
    )
    values, observed, ahead, notices = [], [], [], []
    for (source, columns), wanted in zip(spans(schema.sources), sources, strict=True):
        values.append(_recoded(past.values[:, columns], source, wanted))
        observed.append(past.observed[:, [columns.start] * len(wanted.variables)])
        ahead.append(_recoded(future[:, columns], source, wanted))
        coming = _category_counts(future[:, columns], source) if source.categories else {}
        if new := [category for category in coming if category not in wanted.categories]:
            message = (
                f"The fit saw no {listed(new)} in {quoted(source.name)}, so {quoted(wanted.categories[0])} stood in."
            )
            notices.append(Notice("unknown_category", message))
    series = replace(
        past,
        values=np.hstack([*values, past.values[:, sent.stop :]]),
        observed=np.hstack([*observed, past.observed[:, sent.stop :]]),
        schema=Schema.of(sources, schema.reading),
        future=np.hstack(ahead)[:, schema.predicted :],
    )
    return Past(series, tuple(notices))


def _with_seen_categories(source: Source, columns: slice, past: Series) -> Source:
    """Return the source with the categories of the past, in the reader's order: the commonest first, then by name."""
    if not source.categories:
        return source
    counts = _category_counts(past.values[past.observed[:, columns.start], columns], source)
    return replace(
        source, categories=tuple(sorted(counts, key=lambda name: (-counts[name], name))) or source.categories
    )


def _category_counts(dummies: Floats, source: Source) -> dict[str, float]:
    """How many rows each category has, of those that have any."""
    counts = _one_hot(dummies, source).sum(axis=0).round(6).tolist()
    return {category: count for category, count in zip(source.categories, counts, strict=True) if count > 0}


def _one_hot(dummies: Floats, source: Source) -> Floats:
    """Return the one-hot columns of every category, including the first, which the encoding drops."""
    return np.column_stack([1 - dummies.sum(axis=1), dummies])[:, -len(source.categories) :]


def _recoded(dummies: Floats, source: Source, wanted: Source) -> Floats:
    if source == wanted:
        return dummies
    if len(wanted.categories) == 1:  # Its one column is always 1.
        return np.ones((len(dummies), 1))
    return _one_hot(dummies, source)[:, [source.categories.index(category) for category in wanted.categories[1:]]]
