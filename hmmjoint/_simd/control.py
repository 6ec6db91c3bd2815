"""Loops, branches and variables that take effect when the kernel runs.

A symbol that is made inside a loop or branch is lost at its end: put it in a `Variable`.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from llvmlite import ir
from numba.core import cgutils

from hmmjoint._simd.lanes import Mask, lanes
from hmmjoint._simd.records import conformed, leafwise, leaves, rebuilt
from hmmjoint._simd.tracing import Condition, Count, Index, Symbol, emit, index

T = TypeVar("T")


def _symbol(value: Any) -> Any:
    """An int is an `Index`, and a float fills the lanes."""
    if isinstance(value, int | float):
        return index(value) if isinstance(value, int) else lanes(value)
    return value


class Variable(Generic[T]):
    """A symbol or record that can be assigned to. It keeps the types that it starts with."""

    def __init__(self, initial: T) -> None:
        self._like = _symbol(initial)
        self._slots = [cgutils.alloca_once(emit(), leaf.value.type) for leaf in leaves(self._like)]
        self.value = initial

    @property
    def value(self) -> Any:
        return rebuilt(self._like, map(emit().load, self._slots))

    @value.setter
    def value(self, record: Any) -> None:
        for leaf, slot in zip(leaves(conformed(self._like, record)), self._slots, strict=True):
            emit().store(leaf.value, slot)


class Span(NamedTuple):
    start: Count
    length: Count


def loop(count: Count | Span) -> Iterator[Any]:
    """Count from 0, or over a span. A Python number of turns is unrolled."""
    if isinstance(count, Span):
        yield from (count.start + i for i in loop(count.length))
    elif isinstance(count, int):
        yield from range(count)
    else:
        with cgutils.for_range(emit(), count.value) as turn:
            yield type(count)(turn.index)


def with_bit(count: Index, place: Index, value: int) -> Iterator[Index]:
    """Loop over the numbers below `count`, a power of 2, whose bit of this `place` is `value`."""
    for rest in loop(count >> 1):
        low = rest & ((1 << place) - 1)
        yield 2 * (rest - low) + value * (1 << place) + low


@contextlib.contextmanager
def when(condition: Condition) -> Iterator[None]:
    with emit().if_then(condition.value):
        yield


@contextlib.contextmanager
def repeat() -> Iterator[Callable[[Condition], None]]:
    """A loop that lasts while the conditions given to the yielded function hold."""
    start, end = emit().append_basic_block(), emit().append_basic_block()

    def only_while(condition: Condition) -> None:
        rest = emit().append_basic_block()
        emit().cbranch(condition.value, rest, end)
        emit().position_at_end(rest)

    emit().branch(start)
    emit().position_at_end(start)
    yield only_while
    emit().branch(start)
    emit().position_at_end(end)


def select(condition: Condition, if_true: Any, if_false: Any) -> Any:
    """Choose between two values or two like records, per lane if the condition is a `Mask`."""

    def choose(a: Symbol, b: Any) -> Symbol:
        if isinstance(condition, Mask) and a.value.type.count != condition.value.type.count:
            a = lanes(a)
        return type(a)(emit().select(condition.value, a.value, a.lift(b).value))

    if isinstance(if_true, int | float) and isinstance(if_false, Symbol):
        if_true = if_false.lift(if_true)
    return leafwise(choose, _symbol(if_true), if_false)


def any_lane(mask: Mask) -> Condition:
    """Whether the mask holds in some lane. Use it only to skip work that would change nothing."""
    word = ir.IntType(mask.value.type.count)
    return Condition(emit().icmp_unsigned("!=", emit().bitcast(mask.value, word), word(0)))


def fold(count: Count | Span, initial: Any, step: Callable[[Any, Any], Any]) -> Any:
    """Apply total = step(total, i) for each i, from the `initial` total."""
    total = Variable(initial)
    for i in loop(count):
        total.value = step(total.value, i)
    return total.value
