"""Argument checks whose errors name the argument."""

import difflib
import math
import numbers
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Seed = int | np.random.Generator | np.random.SeedSequence | None

MAX_SAMPLES = 2**30
"""The most symbols times antennas in one call: 16 GB of samples."""


def whole_number(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    _within(name, int(value), low, high)
    return int(value)


def real_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    _within(name, value, low, high)
    return float(value)


def _within(name: str, value: Any, low: float, high: float) -> None:
    if not low <= value <= high:
        span = f"at least {low:.10g}" if high == math.inf else f"from {low:.10g} to {high:.10g}"
        raise ValueError(f"{name} must be {span}, got {value}")


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def instance(name: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")


def known_keys(name: str, keys: Iterable[str], valid: Collection[str]) -> None:
    for key in keys:
        if key not in valid:
            nearest = difflib.get_close_matches(str(key), valid, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"use {', '.join(valid)}"
            raise ValueError(f"unknown key {key!r} in {name}: {hint}")


def complex_numbers(name: str, values: Any) -> tuple[complex, ...]:
    """A flat sequence of finite numbers; text such as "1+1j" serves files with no complex type."""
    try:
        if isinstance(values, str):
            raise TypeError
        array = np.array([complex(v.replace(" ", "") if isinstance(v, str) else v) for v in values])
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"{name} must be a flat sequence of numbers, got {values!r}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {values!r}")
    return tuple(array.tolist())


def per_user(name: str, values: Sequence[Any] | None, n_users: int, **short: Any) -> dict[str, Any]:
    """One value or None per user, keyed by the argument that gave it.

    `short` holds the arguments that stand for the first entries of `values`.
    """
    if values is None:
        values = [None] * n_users
    if not isinstance(values, list | tuple) or len(values) != n_users:
        raise ValueError(f"{name} must be a list with an array or None for each of {n_users} users")
    entries = [(f"{name}[{k}]", value) for k, value in enumerate(values)]
    for k, (short_name, value) in enumerate(short.items()):
        if value is None:
            continue
        if k >= n_users:
            raise ValueError(f"{short_name} was given, but the link has no interferer")
        if values[k] is not None:
            raise ValueError(f"give {short_name} or {name}[{k}], not both")
        entries[k] = short_name, value
    return dict(entries)


def bit_array(name: str, bits: ArrayLike) -> NDArray[np.int8]:
    array = np.asarray(bits)
    if array.dtype.kind not in "biuf" or not ((array == 0) | (array == 1)).all():
        raise ValueError(f"{name} must hold only 0 and 1")
    return array.astype(np.int8)


def possible_size(n_frames: int, n_symbols: int, antennas: int) -> None:
    if max(n_frames, 1) * n_symbols * antennas > MAX_SAMPLES:
        raise ValueError(
            f"n_frames x n_symbols x antennas = {n_frames} x {n_symbols} x {antennas} is too large:"
            f" the limit is {MAX_SAMPLES:,} samples in one call"
        )


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed or a Generator, got {rng!r}") from None
