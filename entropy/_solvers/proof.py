"""Proved digits for two states, in ball arithmetic. docs/entropy-method.md has the argument."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor, log, log2
from threading import Lock
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval
from numpy.typing import NDArray

from entropy._core.checks import as_written
from entropy._model.model import Model
from entropy._solvers.collocation import Interval, poisson_rows

try:
    from flint import arb, arb_mat, ctx
except ImportError as error:
    raise ImportError(
        'digits needs python-flint: run pip install ".[proofs]" in the clone'
    ) from error

Balls = NDArray[Any]

STRIP = 2.5  # b: the residual is bounded on |Im l| <= b, for any b below pi
MAX_TERMS = 1000
MAX_WORK = 4_000_000  # terms^2 x outputs
GUARD_DIGITS = (3, 8)  # the second only if the first leaves the rounding in doubt
_PRECISION_LOCK = Lock()  # python-flint's precision is one setting for the whole process


def proved_digits(model: Model, digits: int, unit: str) -> tuple[Decimal, tuple[Decimal, Decimal]]:
    """The rate rounded to `digits` places, and proved bounds on it."""
    if not model.has_two_emitting_states or not isinstance(model.emissions.rows, np.ndarray):
        raise ValueError("digits needs a two-state source and an emission matrix on its states")
    transition, emission = _exact(model.branching), _exact(model.emissions.rows)
    if not (transition > 0).all():
        raise ValueError("digits needs every transition probability to be positive")
    emission = emission[:, (emission > 0).any(axis=0)]
    for guard in GUARD_DIGITS:
        lower, upper = _enclose(transition, emission, digits + guard, unit)
        if round(lower, digits) == round(upper, digits):
            break
    if not upper - lower < Fraction(1, 10**digits):
        raise ValueError(f"digits={digits} could not be proved for this model")
    places = digits + guard
    bounds = _decimal(floor(lower * 10**places), places), _decimal(ceil(upper * 10**places), places)
    return _decimal(round((lower + upper) / 2 * 10**digits), digits), bounds


def _decimal(scaled: int, places: int) -> Decimal:
    return Decimal(f"{scaled}e-{places}")  # from text, which no decimal context rounds


def _exact(matrix: NDArray[Any]) -> NDArray[Any]:
    """The decimals as written, with each row's largest entry one minus the rest."""
    exact = np.array([[as_written(entry) for entry in row] for row in matrix])
    for row in exact:
        row[row.argmax()] += 1 - row.sum()
    return exact


def _enclose(
    transition: NDArray[Any], emission: NDArray[Any], places: int, unit: str
) -> tuple[Fraction, Fraction]:
    log_accuracy = -places * log(10)
    interval = Interval.covering(np.array([log(to_0) - log(to_1) for to_0, to_1 in transition]))
    terms = interval.terms_for(log_accuracy)
    if terms > MAX_TERMS or terms**2 * emission.shape[1] > MAX_WORK:
        raise ValueError(
            f"digits is too large for this model: it takes {terms} terms on {emission.shape[1]} "
            f"outputs, and the limits are {MAX_TERMS} terms and {MAX_WORK:,} terms^2 x outputs"
        )
    with _PRECISION_LOCK:
        saved = ctx.prec
        try:
            ctx.prec = int(places * log2(10)) + 100
            chain = _BallFilter(_balls(transition), _balls(emission), interval)
            average, coefficients = chain.collocate(terms)
            # Clenshaw's recurrence widens a ball by up to 1 + sqrt(2) a term.
            ctx.prec += int(1.3 * terms)
            chain = _BallFilter(_balls(transition), _balls(emission), interval)
            radius = chain.residual_bound(average, coefficients, log_accuracy)
            rate = chain.floor() + average + arb(0, radius.upper())
            rate /= arb(2).log() if unit == "bits" else 1
            return _fraction(rate.lower()), _fraction(rate.upper())
        finally:
            ctx.prec = saved


def _balls(fractions: NDArray[Any]) -> Balls:
    return np.array([[arb(x.numerator) / x.denominator for x in row] for row in fractions])


def _fraction(exact: Any) -> Fraction:
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def _cosines(multiples: range, denominator: int) -> Balls:
    return np.array([(arb(k) / denominator).cos_pi() for k in multiples])


def _entropies(rows: Balls) -> Balls:
    return np.array([-sum(p * p.log() for p in row if not p.is_zero()) for row in rows])


@dataclass(frozen=True)
class _BallFilter:
    """The predictive filter, on log-odds l = centre + radius x."""

    transition: Balls
    emission: Balls
    interval: Interval

    def floor(self) -> Any:
        """H(Y | X)."""
        (_, up), (down, _) = self.transition
        return np.dot([down, up], _entropies(self.emission)) / (up + down)

    def step(self, x: Balls) -> tuple[Balls, Balls, Balls]:
        """g, the outputs' probabilities, and x after each output."""
        centre, radius = self.interval
        odds = np.exp(centre + radius * x)
        beliefs = np.array([odds / (1 + odds), 1 / (1 + odds)]).T
        joint = beliefs[:, None, :] * self.emission.T
        to_0, to_1 = np.moveaxis(joint @ self.transition, -1, 0)
        probabilities = joint.sum(axis=-1)
        g = _entropies(probabilities) - beliefs @ _entropies(self.emission)
        return g, probabilities, (np.log(to_0 / to_1) - centre) / radius

    def collocate(self, terms: int) -> tuple[Any, Balls]:
        """A constant and the coefficients of v. The proof does not rest on how they were found."""
        x = _cosines(range(1, 2 * terms, 2), 2 * terms)
        g, probabilities, successors = self.step(x)
        rows = poisson_rows(x, successors, probabilities, terms)
        right = arb_mat(terms, 1, list(-g))
        solution = arb_mat(rows.tolist()).mid().solve(right.mid(), algorithm="approx")
        average, *coefficients = solution.mid().entries()
        return average, np.array([arb(0), *coefficients])

    def residual_bound(self, average: Any, coefficients: Balls, log_accuracy: float) -> Any:
        """A bound on |g + Pv - v - average| over the whole interval."""
        centre, radius = self.interval
        if not all(abs((to_0 / to_1).log() - centre) < radius for to_0, to_1 in self.transition):
            raise ArithmeticError("the interval does not hold the filter")
        rho = (STRIP / arb(radius)).asinh().exp()
        tail = 4 * (self._bound_off_axis(coefficients) + abs(average)) / (rho - 1)
        degree = ceil(float((tail.log() - log_accuracy) / rho.log()))

        x = _cosines(range(degree + 1), degree)
        g, probabilities, successors = self.step(x)
        expected = (probabilities * chebval(successors, coefficients)).sum(axis=1)
        residuals = g + expected - chebval(x, coefficients) - average
        if not all(residual.is_finite() for residual in residuals):
            raise ArithmeticError("a residual could not be enclosed")
        lebesgue = 1 + 2 / arb.pi() * arb(degree + 1).log()
        return lebesgue * max(abs(residual).upper() for residual in residuals) + tail / rho**degree

    def _bound_off_axis(self, coefficients: Balls) -> Any:
        """A bound on |g + Pv - v| inside the Bernstein ellipse of half-height STRIP."""
        secant = 1 / (arb(STRIP) / 2).cos()
        height = arb(STRIP) / self.interval.radius
        # The ellipse and its images under the filter lie in |Re x| <= width, |Im x| <= height.
        width = (1 + height**2).sqrt().max(1 + secant.log() / self.interval.radius)
        axis = (((width - 1) ** 2 + height**2).sqrt() + ((width + 1) ** 2 + height**2).sqrt()) / 2
        growth = axis + (axis**2 - 1).sqrt()
        v = sum(abs(c) * growth**k for k, c in enumerate(coefficients))
        g = secant * (2 * arb(self.emission.shape[1]).log() + secant.log() + STRIP)
        return g + (secant + 1) * v
