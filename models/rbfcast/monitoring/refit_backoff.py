"""Exponential backoff of automatic refits: on a feed that no fit can follow, each wait is twice the last."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from rbfcast.core.errors import RbfcastError

_SOON = 4  # A refit that goes stale within this many times its wait was no cure.
_LEAST_WAIT = 160  # readings; a shorter wait counts as this in that test


class _Refittable(Protocol):
    def refit(self) -> Self: ...


Refittable = TypeVar("Refittable", bound=_Refittable)


@dataclass(frozen=True)
class RefitBackoff:
    """How many readings a model has had since its fit, and how many it must have before an automatic refit."""

    readings: int
    wait: int

    def allows_refit(self, options: Mapping[str, Any]) -> bool:
        """Return whether the options ask for automatic refits, and the wait is over."""
        return bool(options.get("auto_refit")) and self.readings >= self.wait

    def refit_if_due(
        self,
        model: Refittable,
        is_stale: bool,
        options: Mapping[str, Any],
        with_wait: Callable[[Refittable, int], Refittable],
    ) -> Refittable:
        """Return a stale model's refit, if one is allowed, or else the model. `with_wait` stores the next wait in it.

        A refit that fails only lengthens the wait, since the model's new readings must not be lost for that.
        """
        if not (is_stale and self.allows_refit(options)):
            return model
        try:
            successor = model.refit()
        except RbfcastError:
            return with_wait(model, self.wait_after_failure)
        return with_wait(successor, self.wait_of_successor)

    @property
    def wait_after_failure(self) -> int:
        """This model's wait if a refit now fails."""
        return 2 * self.readings

    @property
    def wait_of_successor(self) -> int:
        """The wait of the model that replaces this one: none if this one lasted."""
        return 2 * self.readings if self.readings < _SOON * max(self.wait, _LEAST_WAIT) else 0
