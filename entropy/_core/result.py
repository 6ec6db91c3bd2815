"""What the solvers return."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self, get_args

from entropy._core.checks import Array
from entropy._core.information import NATS_PER, Bracket

Guarantee = Literal["proved", "residual", "statistical"]  # from the strongest to the weakest
PROBABILITY = "probability"  # the unit of an error probability


class Solution(NamedTuple):
    """A solver's bracket, in nats or as a probability, and how it was found."""

    bracket: Bracket
    guarantee: Guarantee
    method: str

    def plus(self, other: "Solution") -> "Solution":
        return self._weaker(other)._replace(bracket=self.bracket.plus(other.bracket))

    def minus(self, other: "Solution") -> "Solution":
        return self._weaker(other)._replace(bracket=self.bracket.minus(other.bracket))

    def _weaker(self, other: "Solution") -> "Solution":
        return max(self, other, key=lambda each: get_args(Guarantee).index(each.guarantee))

    def shifted(self, offset: float) -> "Solution":
        return self._replace(bracket=self.bracket.shifted(offset))

    def within(self, lower: float, upper: float) -> "Solution":
        return self._replace(bracket=self.bracket.within(lower, upper))

    def widened(self, allowance: float, is_proved: bool) -> "Solution":
        """Allow for an error, which is either bounded for certain or estimated."""
        error = Bracket.around(0, allowance)
        return self.plus(Solution(error, "proved" if is_proved else "residual", self.method))

    def fields(self, tolerance: float, unit: str) -> dict[str, Any]:
        """Those of an `Estimate`."""
        scale = 1 if unit == PROBABILITY else NATS_PER[unit]
        value, lower, upper = (float(end / scale) for end in self.bracket)
        return {
            "value": value,
            "lower": lower,
            "upper": upper,
            "guarantee": self.guarantee,
            "converged": lower == upper or upper - lower <= tolerance,  # both may be infinite
            "tolerance": tolerance,
            "unit": unit,
            "method": self.method,
        }


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A number with a bracket around it.

    Attributes
    ----------
    value, lower, upper : float
        The best estimate, and the ends of the bracket.
    guarantee : str
        Why the bracket holds. "proved": by a theorem. "residual": by a theorem whose premise, a
        small residual or quadrature error, was checked at finitely many points. "statistical":
        it is a 99.9% interval.
    converged : bool
        Whether upper - lower <= tolerance. The bracket holds either way.
    tolerance : float
        The width that was asked for.
    unit : str
        "bits" or "nats" per symbol, or "probability".
    method : str
        The solver that was chosen.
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
class _FloatEstimate(float, Estimate):
    def __new__(cls, value: float, **_: Any) -> Self:
        return super().__new__(cls, value)


@dataclass(frozen=True, kw_only=True, eq=False)
class InformationRate(_FloatEstimate):
    """A capacity, an information rate or a relative entropy rate.

    It is a float that also has the fields of an `Estimate`.
    """


@dataclass(frozen=True, kw_only=True, eq=False)
class BestInput(InformationRate):
    """A Markov input and its information rate, which is a lower bound on the channel's capacity.

    `lower` and `upper` bracket the rate of this input. `upper` is no bound on the capacity.
    `converged` also says that the search came to rest.

    Attributes
    ----------
    source : ndarray, shape (inputs ** order, inputs)
        P(next input | history). Histories are in lexicographic order, oldest symbol first.
    order : int
        The number of inputs in a history.
    """

    source: Array
    order: int


@dataclass(frozen=True, kw_only=True, eq=False)
class ErrorProbability(_FloatEstimate):
    """A probability of error: a float that also has the fields of an `Estimate`."""


class DecisionErrors(NamedTuple):
    """The least probability of guessing the state wrongly, given more and more of the outputs.

    Attributes
    ----------
    prediction : ErrorProbability
        Given the past outputs.
    filtering : ErrorProbability
        Given the present one too.
    smoothing : ErrorProbability
        Given all of them, future ones included.
    """

    prediction: ErrorProbability
    filtering: ErrorProbability
    smoothing: ErrorProbability
