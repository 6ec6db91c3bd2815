"""Checks on the keys and values of a study, with errors that fit on one line."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in a study an error arose."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{place}: {error}") from error.__cause__


def suggest(word: object, valid: Iterable[str]) -> str:
    """The valid word nearest to a wrong one, or else all of them."""
    by_folded = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(word).lower(), by_folded, n=1)
    if nearest:
        return f"did you mean {by_folded[nearest[0]]!r}?"
    return f"choose from {', '.join(by_folded.values())}"


def check_table(table: Any, valid: Collection[str] | None = None) -> None:
    if not isinstance(table, Mapping):
        raise TypeError(f"expected a table of keys and values, got {table!r}")
    for key in table:
        if not isinstance(key, str):
            raise TypeError(f"keys must be text, got {key!r}")
        if valid is not None and key not in valid:
            raise ValueError(f"unknown key {key!r}; {suggest(key, valid)}")


def check_choice(name: str, value: Any, valid: Collection[str]) -> None:
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"unknown {name} {value!r}; {suggest(value, valid)}")


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not low <= value <= high:  # type: ignore[operator]
        raise ValueError(f"{name} must be from {low:,} to {high:,}, got {value}")
    return float(value)


def whole(name: str, value: Any, low: int, high: int) -> int:
    """An integer in a range. People write large counts as 1e6, so that is one too."""
    if not number(name, value, low, high).is_integer() and not isinstance(value, Integral):
        raise ValueError(f"{name} must be a whole number, got {value}")
    return int(value)
