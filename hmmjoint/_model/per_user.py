"""`Frames` and `Posterior` hold a record per user, and offer the first two as flat fields.

User 0's fields have plain names, user 1's start with `interferer_`, and `others` holds the rest.
"""

import functools
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

Record = TypeVar("Record")
_PREFIXES = ("", "interferer_")


def as_fields(users: Sequence[Any]) -> dict[str, Any]:
    """The flat fields that hold these records."""
    flat = {"others": tuple(users[2:]) or None}
    for prefix, user in zip(_PREFIXES, [*users, None], strict=False):
        flat |= {prefix + f.name: getattr(user, f.name, None) for f in fields(users[0])}
    return flat


def as_records(owner: Any, kind: Any, least: int = 1) -> tuple[Any, ...]:
    """The records in `owner`'s flat fields. User 1 may be all None if there are `least` users."""
    first, second = ([getattr(owner, p + f.name) for f in fields(kind)] for p in _PREFIXES)
    if least > 1 or owner.others or any(value is not None for value in second):
        return kind(*first), kind(*second), *(owner.others or ())
    return (kind(*first),)


def takes_users(cls: type[Record]) -> type[Record]:
    """Let a dataclass be built, and so `replace`d, with `users=` in place of the flat fields."""
    flat_init = cls.__init__

    @functools.wraps(flat_init)
    def init(self: Any, *args: Any, users: Sequence[Any] | None = None, **flat: Any) -> None:
        flat_init(self, *args, **(flat if users is None else flat | as_fields(users)))

    cls.__init__ = init  # type: ignore[method-assign]
    return cls
