"""`auto`: screen the series, backtest the candidates that suit it, and keep the best few as a committee."""

from rbfcast.learners.base import Learner
from rbfcast.metrics import advantage, divergence, root_mean_square
from rbfcast.report import Screen
from rbfcast.selection import policy
from rbfcast.selection.dynamics import DynamicsSearch
from rbfcast.selection.measured import best_forms, metric_for, since_break
from rbfcast.selection.papers import choose_network
from rbfcast.selection.trials import Choice, Progress, Trials


def choose_committee(trials: Trials, progress: Progress) -> Choice:
    options = trials.options
    if options.width or options.width_scale:  # only the papers' networks have widths in the user's sense
        return _better_paper_network(trials, progress)
    progress(0.02, "screening")
    forms, screen = best_forms(trials), None
    candidates = [candidate for form in forms for candidate in form.candidates(trials)]
    candidates += since_break(trials, forms[0])
    # A given season is kept, and the dynamic networks have none.
    if trials.training.scored.sum() >= policy.LEAST_FOR_DYNAMICS and not options.season:
        progress(0.08, "screening")
        search = DynamicsSearch(trials)
        steps = max(trials.splits.held // policy.SCREEN_WINDOWS, options.lead or 1, policy.SCREEN_LEAST_STEPS)
        near, linear = trials.resized(min(search.horizon, steps)), forms[0].pilots(trials)

        def over_linear(*networks: Learner) -> float:
            return max(advantage(near.errors(*networks), near.errors(rival)) for rival in linear)

        pilots = search.pilots()
        screen = Screen(pilots=min(map(over_linear, pilots)), tuned=None)
        if screen["pilots"] < policy.PROMISING:
            leaders = search.committee(pilots[0], progress)
            if screen["pilots"] >= policy.DETERMINISTIC:
                screen["tuned"] = over_linear(*leaders)
            if screen["tuned"] is None or screen["tuned"] < policy.DETERMINISTIC_WHEN_TUNED:
                return trials.choice(leaders, search.scores, "divergence", screen)
            candidates += leaders[: policy.GUESTS]
    return _best_measured(trials, candidates, screen, progress)


def _best_measured(trials: Trials, candidates: list[Learner], screen: Screen | None, progress: Progress) -> Choice:
    scores, start = {}, 0.75 if candidates[-1].dynamic else 0.15
    metric = metric_for(trials)
    for done, candidate in enumerate(candidates):
        progress(start + (0.85 - start) * done / len(candidates), "backtesting the candidates")
        scores[candidate] = metric(trials.errors(candidate))
    ranked = sorted(scores, key=scores.__getitem__)[: policy.MEASURED.size]
    margin = min(policy.MEASURED.margin, 1 + policy.LUCK * (trials.splits.horizon / trials.splits.held) ** 0.5)
    close = [one for one in ranked if scores[one] <= margin * scores[ranked[0]]]
    return trials.choice(close, scores, "root_mean_square" if metric is root_mean_square else "mean_error", screen)


def _better_paper_network(trials: Trials, progress: Progress) -> Choice:
    def choose(method: str, start: float) -> Choice:
        named = trials.options.model_copy(update={"method": method})
        return choose_network(trials, named, lambda fraction, stage: progress(start + fraction / 2, stage))

    choices = [choose("ioc_gb", 0), choose("kohonen_ols", 0.42)]
    return min(choices, key=lambda choice: divergence(trials.errors(*choice.candidates)))
