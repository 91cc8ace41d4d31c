"""Switch each rule of `auto` off, and compare the errors series by series. Prints a table of docs/accuracy.md.

python benchmarks/ablation.py [RULE ...] [--series 100] [--part work] [--minutes 30] [--results ablation.jsonl]

`a+b` switches two rules off together, which shows whether each only covers for the other. Results are appended to a
file, and a run goes on from what that holds, so delete it after any change to the library.
"""

import argparse
import json
import time
import zlib
from contextlib import ExitStack, contextmanager
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import corpus
import numpy as np
from tables import heading, row

from rbfcast.core.search import Shortlist
from rbfcast.forecasting import training
from rbfcast.forecasting.warm_up import compile_common
from rbfcast.learners.deterministic import alternatives, kernel_space, polynomial_ode
from rbfcast.learners.stochastic import averaged_smoothing
from rbfcast.selection import auto, metrics, policy, stochastic
from rbfcast.selection.cross_validation import CrossValidator

ALL_ON = "all on"
TIMED = 32  # one series in so many is fitted afresh for each rule, to time it

DRIVEN = ("plant", "inputs")
STOCHASTIC = tuple(kind for kind in corpus.KINDS if kind not in (*corpus.CHAOTIC, *DRIVEN))
SEASONAL = ("business", "oscillation", "one season", "two seasons", "break", "counts", "messy")


class Rule(NamedTuple):
    kinds: tuple[str, ...]  # of series that it can touch
    module: object
    neutral: dict  # the values of the module's constants that switch it off


def without_step(name):
    schedule = tuple(step for step in kernel_space.SMALL_SCHEDULE if step != name)
    return Rule(corpus.CHAOTIC, kernel_space, {"SMALL_SCHEDULE": schedule})


RULES = {
    "baselines": Rule(STOCHASTIC, auto, {"baseline_learners": lambda _: []}),
    "baseline_prior": Rule(STOCHASTIC, policy, {"PRIOR_VALUES": 0}),
    "evidence": Rule(STOCHASTIC, policy, {"EVIDENCE": 0}),
    "averaging": Rule(STOCHASTIC, policy, {"VOTES": 1}),
    "recency": Rule(STOCHASTIC + DRIVEN, metrics, {"_AGEING": 0}),
    "far_leads": Rule(STOCHASTIC, policy, {"FAR_SHARE": 0}),
    "swings": Rule(STOCHASTIC, policy, {"SWING_DOUBT": 1e9}),
    "second_preprocessing": Rule(STOCHASTIC, policy, {"PREPROCESSINGS": 1}),
    "sinusoids": Rule(STOCHASTIC, stochastic, {"_sinusoids": lambda _: []}),
    "damped_trend": Rule(STOCHASTIC, averaged_smoothing, {"OFFERED": ("ets",)}),
    "seasonal_folds": Rule(SEASONAL, policy, {"SEASONAL_FOLDS": 0}),
    "tuned_test": Rule((*STOCHASTIC, "noisy chaos"), policy, {"PROMISING": policy.DETERMINISTIC}),
    "equations": Rule(corpus.CHAOTIC, polynomial_ode, {"_ATTEMPTS": ()}),
    "double_double": Rule(("clean chaos",), kernel_space, {"PRECISE_RIDGE": kernel_space.RIDGES[0]}),
    "lost": Rule(corpus.CHAOTIC, policy, {"LOST": inf}),
    "clean_ensemble": Rule(("clean chaos",), policy, {"CLEAN": Shortlist(1)}),
    "plain_handicap": Rule(("noisy chaos",), policy, {"PLAIN_HANDICAP": 0}),
    "symmetry": Rule(corpus.CHAOTIC, kernel_space.KernelSpace, {"_symmetric": lambda *_: []}),
    "power": without_step("power"),
    "growth_charge": Rule(("clean chaos",), policy, {"GROWTH_CHARGE": 0}),
    "short_backtest": Rule(corpus.CHAOTIC, policy, {"OUTLASTING": 1000}),
    "classic_networks": Rule(corpus.CHAOTIC, alternatives, {"CLASSIC_METHODS": ()}),
    "member_limit": Rule(DRIVEN, policy, {"MEMBERS": None}),
    "luck": Rule(DRIVEN, policy, {"LUCK": inf}),
    "widest_margin": Rule(DRIVEN, policy, {"WIDEST_MARGIN": inf}),
    "linear_enough": Rule(DRIVEN, policy, {"LINEAR_ENOUGH": 0}),
    "plant_restarts": Rule(DRIVEN, policy, {"PLANT_RESTARTED": 0}),
}


def parts_of(name):
    return [] if name == ALL_ON else [RULES[part] for part in name.split("+")]


def touches(name, case):
    return any(case.source.kind in rule.kinds for rule in parts_of(name))


@contextmanager
def switched_off(name):
    with ExitStack() as stack:
        for rule in parts_of(name):
            stack.enter_context(patch.multiple(rule.module, **rule.neutral))
        yield


def remembered(function, key):
    """Return the function with a memo of its results by `key` of its arguments."""
    results = {}

    def wrapper(*arguments):
        known = key(*arguments)
        if known not in results:
            results[known] = function(*arguments)
        return results[known]

    return wrapper


@contextmanager
def sharing_work():
    """Let the fits of one series share trained candidates, backtests and, where they choose alike, the model.

    That is sound for rules that only choose among candidates. A constant inside a learner needs fits of its own.
    """

    def backtest_key(validator, *candidates):
        splits = validator.splits
        return validator.fit_cache, splits.origins.tobytes(), splits.horizon, splits.folds, candidates

    def model_key(sent, validator, result, *_):
        return result.candidates, result.out_of_block, result.verdict.deterministic

    shared = {
        "planned": staticmethod(remembered(CrossValidator.planned, lambda series, *_: len(series))),
        "select": cache(CrossValidator.select),
        "latest": cache(CrossValidator.latest),
        "errors": remembered(CrossValidator.errors, backtest_key),
    }
    assemble = remembered(training.assemble_model, model_key)
    with patch.multiple(CrossValidator, **shared), patch.object(training, "assemble_model", assemble):
        yield


def measure(case, names):
    """Yield the case's result with each of these rules off."""
    sample, timed = case.sample(), zlib.crc32(case.name.encode()) % TIMED == 0
    with ExitStack() as stack:
        if timed:
            sample.auto_error()  # the first fit of a series is slower than the next
        else:
            stack.enter_context(sharing_work())
        for name in names:
            started = time.process_time()
            with switched_off(name):
                error = sample.auto_error()
            seconds = time.process_time() - started if timed else None
            yield {"case": case.name, "rule": name, "error": error, "seconds": seconds}


def read(path):
    results = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {(result["case"], result["rule"]): result for result in results}


def run(cases, names, path, minutes):
    done, deadline = read(path), time.monotonic() + 60 * minutes
    for case in cases:
        if time.monotonic() >= deadline:
            return
        wanted = [ALL_ON, *(name for name in names if touches(name, case))]
        if missing := [name for name in wanted if (case.name, name) not in done]:
            lines = [json.dumps(result) + "\n" for result in measure(case, missing)]
            with path.open("a") as file:
                file.writelines(lines)


def report(cases, names, results):
    title = "The log of the error without a rule over that with it: above 0, the rule helps"
    heading(title, "Rule", "Series", "Mean log ratio", "Standard error", "Changed", "Time with it over without")
    for name in names:
        pairs = [
            (results[case.name, ALL_ON], results[case.name, name]) for case in cases if (case.name, name) in results
        ]
        if len(pairs) < 2:
            continue
        logs = np.log([off["error"] / on["error"] for on, off in pairs])
        times = [on["seconds"] / off["seconds"] for on, off in pairs if on["seconds"] and off["seconds"]]
        cost = f"{np.exp(np.log(times).mean()):.2f}" if times else ""
        standard_error = logs.std(ddof=1) / np.sqrt(len(logs))
        row(name, len(logs), f"{logs.mean():+.4f}", f"{standard_error:.4f}", f"{np.mean(abs(logs) > 1e-9):.0%}", cost)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rules", nargs="*", default=list(RULES), metavar="RULE", help=", ".join(RULES))
    parser.add_argument("--series", type=int, help="at most so many, spread over the sources")
    parser.add_argument("--part", choices=("work", "report"), default="work")
    parser.add_argument("--kinds", nargs="+", choices=corpus.KINDS, default=corpus.KINDS)
    parser.add_argument("--minutes", type=float, default=30, help="after which no further series is begun")
    parser.add_argument("--results", type=Path, default=Path("ablation.jsonl"))
    options = parser.parse_args()
    if unknown := {part for name in options.rules for part in name.split("+")} - set(RULES):
        parser.error(f"no rule is named {', '.join(sorted(unknown))}")
    cases = corpus.cases(options.part, options.kinds)
    cases = [case for case in cases if any(touches(name, case) for name in options.rules)][: options.series]
    compile_common()  # or the first fit's time would include loading the kernels
    run(cases, options.rules, options.results, options.minutes)
    report(cases, options.rules, read(options.results))


if __name__ == "__main__":
    main()
