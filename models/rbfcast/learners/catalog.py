"""The families that `auto` tries on a stochastic series."""

from importlib import import_module

from rbfcast.learners.base import Learner, SearchContext

# Modules of `learners.stochastic`, each with a function `offers(context: SearchContext) -> list[Learner]`.
FAMILIES = (
    "autoregression",
    "averaged_smoothing",
)


def offers(context: SearchContext) -> list[Learner]:
    """Return the candidates of every family. They form one set, all of which is tried."""
    modules = [import_module(f"rbfcast.learners.stochastic.{family}") for family in FAMILIES]
    return list(dict.fromkeys(learner for module in modules for learner in module.offers(context)))
