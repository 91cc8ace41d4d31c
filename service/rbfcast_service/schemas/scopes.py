"""What a key may do. Each scope includes those before it."""

from typing import Literal, get_args

KeyScope = Literal["read", "feed", "admin"]


def allows(held: KeyScope, needed: KeyScope) -> bool:
    """Return whether a key of one scope may do what takes another."""
    order = get_args(KeyScope)
    return order.index(held) >= order.index(needed)
