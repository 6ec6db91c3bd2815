"""Entropy, and brackets around it. Everything here is in nats."""

from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array

EPSILON = float(np.finfo(float).eps)
TINY = 1e-300  # stands in for 0 under a logarithm or a division
NATS_PER = {"bits": float(np.log(2)), "nats": 1.0}


def x_log_x(x: Array) -> Array:
    return x * np.log(x + TINY)


def log_or_minus_infinity(x: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(x)


def log_ratio(pair: Array) -> Array:
    """Of the two entries along the first axis, kept finite."""
    return np.log((pair[0] + TINY) / (pair[1] + TINY))


def entropy(p: Array) -> Array:
    """-sum p log p over the last axis."""
    return -x_log_x(p).sum(axis=-1)


class Bracket(NamedTuple):
    """An estimate, and bounds on the truth."""

    value: float
    lower: float
    upper: float

    @classmethod
    def around(cls, value: float, radius: float) -> "Bracket":
        return cls(value, value - radius, value + radius)

    @property
    def width(self) -> float:
        return self.upper - self.lower

    def shifted(self, offset: float) -> "Bracket":
        return Bracket(*(end + offset for end in self))

    def plus(self, other: "Bracket") -> "Bracket":
        return Bracket(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def minus(self, other: "Bracket") -> "Bracket":
        return self.plus(Bracket(-other.value, -other.upper, -other.lower))

    def widened(self, allowance: float) -> "Bracket":
        return Bracket(self.value, self.lower - allowance, self.upper + allowance)

    def within(self, lower: float, upper: float) -> "Bracket":
        """Tighten the bracket by bounds that are known to hold."""
        return Bracket(*(min(max(end, lower), upper) for end in self))


def narrowest(*brackets: Bracket) -> Bracket:
    return min(brackets, key=lambda bracket: bracket.width)
