"""Autoregressions in normalised lattice form, and the one that best stands for Jakes fading.

The lattice's state is the backward prediction errors of orders 0 to p - 1, at unit variance. They
are uncorrelated, and the first is h itself. Stage m turns two errors by the reflection coefficient
k[m] and its complement c[m] = sqrt(1 - |k[m]|^2).
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_NODES = 96  # of quadrature, inside the Doppler band and again outside it
_MOST_STEPS = 100
_LONGEST_STEP = 0.3  # far from the fit, peaks fall between the nodes and the cost is wrong
_SMALL_STEP = 1e-3  # below it Newton's method needs no check, which rounding would upset
_SETTLED = 1e-4  # a last step, whose square is about the error that it leaves


class Lattice(NamedTuple):
    """The complements are kept too, since they can't be recovered where |k| rounds to 1."""

    reflections: Array
    complements: Array

    def transition(self) -> Array:
        """A, from one pass down the stages with no innovation."""
        previous = np.eye(len(self.reflections), dtype=self.reflections.dtype)
        forward, rows = np.zeros_like(previous[0]), []
        for k, c, backward in reversed(list(zip(*self, previous, strict=True))):
            rows.append(c * backward - np.conj(k) * forward)
            forward = c * forward + k * backward
        return np.array([forward, *rows[:0:-1]])


def lattice_of(reflections: Sequence[complex]) -> Lattice:
    k = np.array(reflections)
    k = k if k.imag.any() else k.real.copy()
    return Lattice(k, np.sqrt((1 - abs(k)) * (1 + abs(k))))


def reflections_of(coefficients: Sequence[complex]) -> list[complex]:
    """Levinson's recursion, run backwards."""
    a, reflections = np.array(coefficients), []
    while len(a):
        a, k = a[:-1], a[-1]
        if not abs(k) < 1:
            raise ValueError(
                f"coefficients must be those of a stable autoregression, but {coefficients} has a"
                " pole on or outside the unit circle; for a constant channel, use correlation 1"
            )
        a = (a + k * a[::-1].conj()) / (1 - abs(k) ** 2)
        reflections.append(k)
    return reflections[::-1]


class _Spectra(NamedTuple):
    """Frequencies w from 0 to pi, and the weights that integrate against two spectra."""

    half_turns: Array  # exp(j w / 2)
    white: Array
    jakes: Array


@functools.lru_cache(maxsize=1024)
def nearest_to_jakes(doppler: float, order: int, noise: float) -> Lattice:
    """The autoregression of least divergence rate from Jakes fading, both seen in white noise.

    Newton's method runs on t = artanh(k), from a Yule-Walker fit with damped resonances.
    """
    spectra = _spectra(2 * math.pi * doppler)
    loading = 0.1 * math.sin(math.pi * doppler) ** (2 * order - 1)
    t = _yule_walker(spectra.half_turns, spectra.jakes + loading * spectra.white, order)
    here = _divergence(t, spectra, noise)
    for _ in range(_MOST_STEPS):
        cost, gradient, hessian = here
        curvatures, axes = np.linalg.eigh(hessian)
        step = axes @ (gradient @ axes / abs(curvatures))  # downhill, even from a saddle
        step /= max(1, abs(step).max() / _LONGEST_STEP)
        if abs(step).max() < _SETTLED:
            t = t - step
            break
        while (here := _divergence(t - step, spectra, noise))[0] > cost:
            if abs(step).max() <= _SMALL_STEP:
                break
            step /= 2
        t = t - step
    return Lattice(np.tanh(t), 1 / np.cosh(t))


@functools.cache
def _gauss_legendre() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes.real + 1) / 2, weights.real / 2


def _spectra(edge: float) -> _Spectra:
    """w is edge cos(angle) in the band and edge cosh(angle) beyond: nodes crowd at the edge."""
    nodes, weights = _gauss_legendre()
    reach = math.acosh(math.pi / edge)
    inside, outside = nodes * math.pi / 2, nodes * reach
    w = edge * np.concatenate([np.cos(inside), np.cosh(outside)])
    slopes = edge * np.concatenate([np.sin(inside) * math.pi / 2, np.sinh(outside) * reach])
    white = slopes * np.tile(weights, 2)
    return _Spectra(np.exp(0.5j * w), white / white.sum(), np.pad(weights, (0, _NODES)))


def _stage(turned: Array, t: float) -> Array:
    """Szego's recursion for the whitening filter, less its linear phase. Nothing cancels in it."""
    return math.exp(-t) * turned.real + 1j * math.exp(t) * turned.imag


def _yule_walker(half_turns: Array, spectrum: Array, order: int) -> Array:
    response, t = np.ones_like(half_turns), []
    for _ in range(order):
        turned = response * half_turns
        t.append(math.log((spectrum @ turned.real**2) / (spectrum @ turned.imag**2)) / 2)
        response = _stage(turned, t[-1])
    return np.array(t)


def _divergence(t: Array, spectra: _Spectra, noise: float) -> tuple[float, Array, Array]:
    """The mean of log(S + N) + (J + N) / (S + N) over frequency, its gradient and its Hessian.

    J is Jakes's spectrum and S = 1 / g the model's. The mean of log S, whose peaks are too sharp
    for quadrature, is the log of the innovation's variance.
    """
    # Row r is the response, differentiated by each t[m] whose bit is set in r. Twice is never.
    rows = np.ones((1, len(spectra.white)), complex)
    for entry in t:
        rows = _stage(rows * spectra.half_turns, entry)
        rows = np.concatenate([rows, -rows.conj()])
    bit = 1 << np.arange(len(t))
    response, first, second = rows[0], rows[bit], rows[bit[:, None] ^ bit]
    g = abs(response) ** 2
    dg = 2 * (response.conj() * first).real
    ddg = 2 * (response.conj() * second + first.conj()[:, None] * first).real
    share, floor = 1 / (1 + noise * g), noise * spectra.white
    observed = spectra.jakes + floor
    cost = spectra.white @ np.log1p(noise * g) + observed @ (g * share)
    slope = floor * share + observed * share**2
    bend = -noise * share * (slope + observed * share**2)
    return (
        cost - 2 * np.log(np.cosh(t)).sum(),
        dg @ slope - 2 * np.tanh(t),
        ddg @ slope + (dg * bend) @ dg.T - np.diag(2 / np.cosh(t) ** 2),
    )
