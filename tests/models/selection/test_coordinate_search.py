"""The one search routine, on losses whose minima are known."""

from dataclasses import dataclass

import pytest

from rbfcast.core.search import Choice, Ladder, Margin, Search, Shortlist, vary


@dataclass(frozen=True)
class Point:
    x: int
    y: int = 0


@pytest.mark.parametrize(("start", "end", "tried"), [(0, 1, [0, 1, 2]), (3, 4, [3, 4, 5]), (5, 4, [5, 4, 3])])
def test_a_ladder_is_climbed_to_the_nearest_minimum_and_no_further(start, end, tried):
    search = Search(lambda point: [5, 3, 4, 2, 1, 6][point.x])
    assert search.run(Point(start), [Ladder(vary("x", range(6)))]) == Point(end)
    assert [point.x for point in search.scores] == tried


@pytest.mark.parametrize(("score", "end"), [(8, 2), (10, 0), (11, 0)])
def test_a_choice_takes_its_best_variant_only_if_that_improves_the_score(score, end):
    search = Search(lambda point: [10, 12, score][point.x])
    assert search.run(Point(0), [Choice(vary("x", [1, 2])), Choice(vary("y", []))]) == Point(end)


def test_a_schedule_finds_the_minimum_and_scores_nothing_twice():
    calls, fractions = [], []

    def loss(point):
        calls.append(point)
        return (point.x - 3) ** 2 + (point.y - 2) ** 2

    schedule = 2 * [Ladder(vary("x", range(9))), Choice(vary("y", range(4)))]
    assert Search(loss).run(Point(7), schedule, fractions.append) == Point(3, 2)
    assert len(calls) == len(set(calls))
    assert fractions == [0, 0.25, 0.5, 0.75]


def test_a_shortlist_keeps_to_its_size_and_its_margin():
    scores = {"a": 3, "b": 1, "c": 2, "d": 1.5}
    assert Shortlist(2).pick(scores) == ["b", "d"]
    assert Shortlist(margin=Margin(ratio=2)).pick(scores) == ["b", "d", "c"]
    assert Shortlist(margin=Margin(offset=1)).pick(scores, among="ac") == ["c", "a"]
