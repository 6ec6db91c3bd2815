"""Validators and size limits."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Number = float | Fraction | Decimal

MAX_STATES = 256
MAX_EDGES = 4096
MAX_DISTRIBUTIONS = 512
MAX_OUTPUTS = 2**14
MAX_KERNEL = 2**24  # states^2 x outputs

ROW_SUM_SLACK = 1e-6  # lets single-precision matrices through


def at_most(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"too many {what}: {count:,}, and the limit is {limit:,}")


def one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, got {value}")
    return int(value)


def is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def real_number(name: str, value: Any) -> float:
    if not is_number(value):
        raise TypeError(f"{name} must be a real number, got {type(value).__name__}")
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for double precision") from None
    if np.isnan(number):
        raise ValueError(f"{name} must be a number, got nan")
    return number


def positive_number(name: str, value: Any) -> float:
    if not 0 < real_number(name, value) < np.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")
    return float(value)


def depth(values: Any) -> int:
    """How many axes an array has, or nested lists by their first entries."""
    if isinstance(values, list | tuple) and values:
        return 1 + depth(values[0])
    return getattr(values, "ndim", 0)


def real_array(name: str, values: Any) -> Array:
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be a rectangular array of numbers") from error
    raise TypeError(f"{name} must be real, not complex")


def as_written(number: Number) -> Fraction:
    """The decimal that a float prints as, so 0.1 is one tenth."""
    if number and not float(number):
        raise ValueError(f"{number} is too small for double precision")
    return Fraction(str(number))


def with_complement(name: str, p: Number) -> tuple[Number, Number]:
    """A probability and one minus it, subtracted as decimals so that 0.8 gives 0.2."""
    if not 0 <= real_number(name, p) <= 1 or not 0 <= (exact := as_written(p)) <= 1:
        raise ValueError(f"{name} must be in [0, 1], got {p}")
    if isinstance(p, Fraction | Decimal):
        return exact, 1 - exact
    return float(exact), float(1 - exact)


def stochastic_matrix(name: str, matrix: Any, labels: Sequence[Any] | None = None) -> NDArray[Any]:
    """Check that every row is a probability vector, and return the entries as they were written."""
    values = real_array(name, matrix)
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"{name} must be a matrix with a row per state, got shape {values.shape}")
    with np.errstate(invalid="ignore", over="ignore"):
        sums = values.sum(axis=1)
    negative = values.min(axis=1) < 0
    for row in np.flatnonzero(negative | ~(abs(sums - 1) <= ROW_SUM_SLACK)).tolist():
        where = f"{name}: row {row if labels is None else labels[row]!s}"
        if negative[row]:
            raise ValueError(f"{where} has a negative entry, {values[row].min():g}")
        raise ValueError(f"{where} sums to {sums[row]:.10g}, not 1")
    written = np.asarray(matrix)
    return written if written.dtype.kind in "Of" else values


def normalised(rows: NDArray[Any]) -> Array:
    values = np.asarray(rows, dtype=float)
    return values / values.sum(axis=-1, keepdims=True)
