"""The laws of fading: what the simulator draws, and the state that a receiver tracks."""

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._model import autoregression, drawing
from hmmjoint._model.autoregression import Lattice

Array = NDArray[Any]
Shape = tuple[int, int, int]

MAX_JAKES_ORDER = 4
MAX_COEFFICIENTS = 64
_FITTED_NOISE = (1e-12, 1e3)
_LEAST_FITTED_DOPPLER = 1e-8


class Fading(abc.ABC):
    """A stationary law of the channel h, at unit power and with no frequency offset."""

    @abc.abstractmethod
    def autocorrelation(self, lags: ArrayLike) -> Array:
        """E[h[t + lag] h[t]*], for whole `lags` of any shape and sign."""

    @abc.abstractmethod
    def transition(self, order: int, noise: float) -> Array:
        """A in s[t] = A s[t-1] + w[t], for a state s whose covariance is I and whose s[0] is h.

        The covariance of w is I - A A^H. A law with an exact finite state ignores the arguments.

        Parameters
        ----------
        order : int
            Of the autoregression that stands for Jakes fading, from 1 to 4.
        noise : float
            The variance of the white noise in which h is seen, over the power of h.
        """

    @abc.abstractmethod
    def draw(self, power: float, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex128]:
        """Independent channels with E|h|^2 = `power`, shaped (frames, symbols, antennas)."""


class _AllPole(Fading):
    """Gaussian fading that is exactly an autoregression."""

    @property
    @abc.abstractmethod
    def _lattice(self) -> Lattice: ...

    def autocorrelation(self, lags: ArrayLike) -> Array:
        lags, power = _whole_lags(lags), self._lattice.transition()
        rows = np.zeros((*lags.shape, len(power)), power.dtype)  # the first of A^|lag|
        rows[..., 0] = 1
        for bit in range(int(abs(lags).max(initial=0)).bit_length()):
            rows = np.where(abs(lags)[..., None] >> bit & 1, rows @ power, rows)
            power = power @ power
        return np.where(lags < 0, rows[..., 0].conj(), rows[..., 0])[()]

    def transition(self, order: int, noise: float) -> Array:
        return self._lattice.transition()

    def draw(self, power: float, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex128]:
        h = drawing.complex_normal(rng, shape)
        k, c = (tuple(part.tolist()) for part in self._lattice)
        drawing.autoregress(h, math.sqrt(power), k, c, np.empty(len(k), complex))
        return h


@dataclass(frozen=True)
class GaussMarkov(_AllPole):
    """Rayleigh fading with h[t] = a h[t-1] + w[t].

    Parameters
    ----------
    correlation : float
        a, from 0 to 1. At 1 the channel is constant within a frame.

    Examples
    --------
    >>> GaussMarkov(0.5).autocorrelation([0, 1, 2])
    array([1.  , 0.5 , 0.25])
    """

    correlation: float

    def __post_init__(self) -> None:
        vars(self).update(correlation=_checks.real_number("correlation", self.correlation, 0, 1))

    @property
    def _lattice(self) -> Lattice:
        return autoregression.lattice_of([self.correlation])


@dataclass(frozen=True)
class Autoregressive(_AllPole):
    """Rayleigh fading with h[t] = a[0] h[t-1] + a[1] h[t-2] + ... + w[t].

    Parameters
    ----------
    coefficients : sequence of complex
        The a of a stable recursion. The variance of w follows from the user's power.

    Examples
    --------
    >>> Autoregressive([1.7, -0.8]).autocorrelation([0, 1, 2]).round(3)
    array([1.   , 0.944, 0.806])
    """

    coefficients: Sequence[complex]

    def __post_init__(self) -> None:
        a = _checks.complex_numbers("coefficients", self.coefficients)
        _checks.whole_number("the number of coefficients", len(a), 1, MAX_COEFFICIENTS)
        vars(self).update(coefficients=tuple(z if z.imag else z.real for z in a))
        autoregression.reflections_of(self.coefficients)

    @property
    def _lattice(self) -> Lattice:
        return autoregression.lattice_of(autoregression.reflections_of(self.coefficients))


@dataclass(frozen=True)
class Jakes(Fading):
    """Rayleigh fading with autocorrelation J0(2 pi doppler lag).

    It has no finite state. `transition` gives the autoregression of least divergence rate from it,
    with both seen in the noise.

    Parameters
    ----------
    doppler : float
        The greatest Doppler shift times the symbol period, from 0 to 0.5.
    """

    doppler: float

    def __post_init__(self) -> None:
        vars(self).update(doppler=_checks.real_number("doppler", self.doppler, 0, 0.5))

    def autocorrelation(self, lags: ArrayLike) -> Array:
        from scipy.special import j0

        return j0(2 * np.pi * self.doppler * _whole_lags(lags))

    def transition(self, order: int, noise: float) -> Array:
        order = _checks.whole_number("order", order, 1, MAX_JAKES_ORDER)
        noise = float(np.clip(_checks.real_number("noise", noise, 0, math.inf), *_FITTED_NOISE))
        if self.doppler == 0:
            return np.ones((1, 1))
        doppler = max(self.doppler, _LEAST_FITTED_DOPPLER)
        return autoregression.nearest_to_jakes(doppler, order, noise).transition()

    def rays(self, n_symbols: int) -> NDArray[np.float64]:
        """Frequencies whose sum, with independent Gaussian gains, is this fading over a frame.

        They arrive from evenly spaced angles. That is the midpoint rule for J0's integral, and
        exact to rounding once twice their number passes J0's argument.
        """
        reach = math.pi * self.doppler * n_symbols
        n_rays = math.ceil(reach + 6 * reach ** (1 / 3)) + 4
        return self.doppler * np.cos(np.pi * (np.arange(n_rays) + 0.5) / n_rays)

    def draw(self, power: float, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex128]:
        n_frames, n_symbols, antennas = shape
        frequencies = self.rays(n_symbols)
        gains = drawing.complex_normal(rng, (len(frequencies), n_frames * antennas))
        gains *= math.sqrt(power / len(frequencies))
        h = drawing.sum_of_sinusoids(frequencies, gains, n_symbols)
        return np.ascontiguousarray(h.reshape(n_symbols, n_frames, antennas).swapaxes(0, 1))


DEFAULT_FADING = GaussMarkov(0.99)


@dataclass(frozen=True)
class Rician(Fading):
    """A line of sight, with a random phase in each frame and antenna, plus scattered paths.

    Receivers track the line of sight as a Gaussian constant: they don't use its known magnitude.

    Parameters
    ----------
    k_db : float
        Its power over the scatter's. With `math.inf` there is no scatter, and no fading.
    scatter : GaussMarkov, Jakes or Autoregressive

    Examples
    --------
    >>> Rician(k_db=0, scatter=GaussMarkov(0)).autocorrelation([0, 1, 100])
    array([1. , 0.5, 0.5])
    """

    k_db: float
    scatter: Fading = DEFAULT_FADING

    def __post_init__(self) -> None:
        vars(self).update(k_db=_checks.real_number("k_db", self.k_db, -200, math.inf))
        if not isinstance(self.scatter, Fading) or isinstance(self.scatter, Rician):
            raise TypeError(
                f"scatter must be GaussMarkov, Jakes or Autoregressive, got {self.scatter!r}"
            )

    @property
    def scattered_share(self) -> float:
        """The scatter's part of the power, 1 / (1 + K)."""
        ratio = 10 ** (-self.k_db / 10)
        return ratio / (1 + ratio)

    def autocorrelation(self, lags: ArrayLike) -> Array:
        return 1 - self.scattered_share * (1 - self.scatter.autocorrelation(lags))

    def transition(self, order: int, noise: float) -> Array:
        share = self.scattered_share
        if share == 0:
            return np.ones((1, 1))
        a = np.pad(self.scatter.transition(order, noise / share), (0, 1))
        a[-1, -1] = 1
        turn, ends = np.eye(len(a)), np.ix_([0, -1], [0, -1])
        scattered, direct = math.sqrt(share), math.sqrt(1 - share)
        turn[ends] = [[scattered, direct], [-direct, scattered]]
        return turn @ a @ turn.T

    def draw(self, power: float, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex128]:
        h = self.scatter.draw(power * self.scattered_share, shape, rng)
        phases = np.exp(2j * np.pi * rng.random((shape[0], 1, shape[2])))
        h += math.sqrt(power * (1 - self.scattered_share)) * phases
        return h


def scatter_of(law: Fading) -> Fading:
    """The law less its line of sight, if it has one."""
    return law.scatter if isinstance(law, Rician) else law


def check_fading(name: str, fading: Any) -> None:
    if not isinstance(fading, Fading):
        raise TypeError(
            f"{name} must be a GaussMarkov, Jakes, Autoregressive or Rician, got {fading!r}"
        )


def _whole_lags(lags: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(lags)
    if array.dtype.kind not in "iuf" or not (np.isfinite(array) & (array == array.round())).all():
        raise ValueError("lags must be whole numbers")
    return array.astype(np.int64)
