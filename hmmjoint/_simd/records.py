"""Records of symbols: tuples, named tuples and dataclasses, nested to any depth."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from hmmjoint._simd.tracing import Symbol

T = TypeVar("T")


def _parts(record: Any) -> Any:
    return record if isinstance(record, tuple) else vars(record).values()


def leafwise(function: Callable[..., Any], first: T, *others: Any) -> T:
    """Apply `function` to the matching symbols of like records. A number stands for a `Complex`."""
    if isinstance(first, Symbol):
        return function(first, *others)
    if dataclasses.is_dataclass(first):
        names = vars(first)
        parts = [leafwise(function, names[n], *(getattr(o, n) for o in others)) for n in names]
    else:
        columns = zip(*map(_parts, (first, *others)), strict=True)
        parts = [leafwise(function, *column) for column in columns]
    kind: Any = type(first)
    return kind(*([parts] if kind is tuple else parts))


def leaves(record: Any) -> list[Symbol]:
    if isinstance(record, Symbol):
        return [record]
    return [leaf for part in _parts(record) for leaf in leaves(part)]


def rebuilt(like: T, values: Iterable[Any]) -> T:
    """A record shaped as `like`, from the LLVM values of its symbols."""
    remaining = iter(values)
    return leafwise(lambda leaf: type(leaf)(next(remaining)), like)


def conformed(like: T, record: Any) -> T:
    """`record` with the types of `like`. Where that is real, an imaginary part is dropped."""
    return leafwise(lambda leaf, other: leaf.lift(other), like, record)


def filled(like: T, number: Any) -> T:
    """A record shaped as `like`, with `number` everywhere."""
    return leafwise(lambda leaf: leaf.lift(number), like)
