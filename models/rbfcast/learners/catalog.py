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
    return list(dict.fromkeys(learner for family in FAMILIES for learner in offers_of(family, context)))


def offers_of(family: str, context: SearchContext) -> list[Learner]:
    return list(import_module(f"rbfcast.learners.stochastic.{family}").offers(context))
