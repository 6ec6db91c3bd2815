"""The function that is being emitted, and its whole numbers and truth values."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

INTEGER = ir.IntType(64)


@dataclass
class Trace:
    builder: ir.IRBuilder
    vector: ir.VectorType  # the working precision, and the number of lanes
    scratch: ir.Value  # the address of the memory for tables
    scratch_used: Any = 0


_active: list[Trace] = []  # Numba compiles under a global lock


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    _active.append(trace)
    try:
        yield
    finally:
        _active.pop()


def current() -> Trace:
    return _active[-1]


def emit() -> ir.IRBuilder:
    return current().builder


def width() -> int:
    """The number of lanes."""
    return current().vector.count


class Symbol:
    """A value that is known only when the kernel runs."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    def __bool__(self) -> bool:
        raise TypeError("a symbol can't steer Python's own branches: use when or select")

    def lift(self, other: Any) -> Any:
        """`other` as a symbol like this one."""
        return other if isinstance(other, Symbol) else type(self)(self.value.type(int(other)))


class Condition(Symbol):
    """A truth value."""

    def __and__(self, other: Any) -> Any:
        return type(self)(emit().and_(self.value, self.lift(other).value))

    def __or__(self, other: Any) -> Any:
        return type(self)(emit().or_(self.value, self.lift(other).value))

    def __xor__(self, other: Any) -> Any:
        return type(self)(emit().xor(self.value, self.lift(other).value))

    def __invert__(self) -> Any:
        return type(self)(emit().not_(self.value))


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Index", other: Any) -> Any:
        if not isinstance(other, Index | int):
            return NotImplemented
        left, right = (index(other), self) if reflected else (self, index(other))
        return Index(getattr(emit(), instruction)(left.value, right.value))

    return method


def _comparison(relation: str) -> Callable[..., Any]:
    def method(self: "Index", other: Any) -> Condition:
        return Condition(emit().icmp_signed(relation, self.value, index(other).value))

    return method


class Index(Symbol):
    """A whole number, the same for every lane. Division is for those that are not negative."""

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __rshift__, __rlshift__ = _arithmetic("lshr"), _arithmetic("shl", True)
    __floordiv__, __and__ = _arithmetic("udiv"), _arithmetic("and_")
    __lt__, __le__, __eq__ = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__, __ne__ = _comparison(">"), _comparison(">="), _comparison("!=")


Count = Index | int


def index(number: Count | Condition) -> Index:
    """A Python number as a symbol, or a truth value as 0 or 1."""
    if isinstance(number, Condition):
        return Index(emit().zext(number.value, INTEGER))
    return number if isinstance(number, Index) else Index(INTEGER(number))
