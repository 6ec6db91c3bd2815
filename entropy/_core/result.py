"""What the solvers return."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

Guarantee = Literal["proved", "residual", "statistical"]


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A rate per symbol, with a bracket around it.

    Attributes
    ----------
    value, lower, upper : float
    guarantee : str
        Why the bracket holds. "proved": by a theorem. "residual": by a theorem whose premise, a
        small residual or quadrature error, was checked at finitely many points. "statistical":
        it is a 99.9% interval.
    converged : bool
        Whether upper - lower <= tolerance.
    """

    value: float
    lower: float
    upper: float
    guarantee: Guarantee
    converged: bool
    tolerance: float
    unit: str
    method: str


@dataclass(frozen=True, kw_only=True)
class Rate(Estimate):
    """An entropy rate: `value` between `lower` and `upper`, its `guarantee`, and `converged`.

    Attributes
    ----------
    mutual_information, equivocation : float
        The rates of I(X; Y) and H(X | Y), where X is the hidden path.
    differential : bool
        Whether the outputs are continuous, so that `value` is a differential entropy rate.
    error_bound : float or None
        Theorem 3's bound for the grid methods; infinite where it is void.
    decimal : Decimal or None
        With `digits`, the rate to that many proved places.
    enclosure : pair of Decimal, or None
        With `digits`, the proved bounds.
    """

    mutual_information: float
    equivocation: float
    differential: bool
    error_bound: float | None = None
    decimal: Decimal | None = None
    enclosure: tuple[Decimal, Decimal] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class InformationRate(float, Estimate):
    """A capacity or information rate: a float that also carries its bracket and guarantee."""

    def __new__(cls, value: float, **_: Any) -> "InformationRate":
        return super().__new__(cls, value)
