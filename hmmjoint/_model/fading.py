"""Fading processes for the simulator."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks
from hmmjoint._model import drawing
from hmmjoint._model.link import User
from hmmjoint._simd.tables import with_scratch

_WORDS_AT_ONCE = 2**16
_SPREAD = 9  # grid points each side of a spectral line; the error is exp(-2.1 _SPREAD), 6e-9


def complex_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """Independent CN(0, 1) draws."""
    draws = np.empty(math.prod(shape), np.complex128)
    for start in range(0, len(draws), _WORDS_AT_ONCE):
        part = draws[start : start + _WORDS_AT_ONCE]
        words = rng.integers(2**64, size=len(part), dtype=np.uint64)
        with_scratch(drawing.complex_normals, words, part)
    return draws.reshape(shape)


def gauss_markov(
    user: User, shape: tuple[int, int, int], rng: np.random.Generator
) -> NDArray[np.complex128]:
    """The link's own fading, shaped (frames, symbols, antennas)."""
    h = complex_normal(rng, shape)
    drawing.gauss_markov(h, user.power, user.correlation)
    return h


@dataclass(frozen=True)
class Jakes:
    """Rayleigh fading with autocorrelation J0(2 pi doppler lag).

    `doppler` is the greatest Doppler shift times the symbol period.
    """

    doppler: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "doppler", _checks.real_number("doppler", self.doppler, 0, 0.5))

    def __call__(
        self, user: User, shape: tuple[int, int, int], rng: np.random.Generator
    ) -> NDArray[np.complex128]:
        """Fading of the user's power, shaped (frames, symbols, antennas).

        Rays with Gaussian gains arrive from evenly spaced angles. That is the midpoint rule for
        J0's integral, and exact to rounding once twice their number passes J0's argument.
        """
        n_frames, n_symbols, antennas = shape
        reach = math.pi * self.doppler * n_symbols
        n_rays = math.ceil(reach + 6 * reach ** (1 / 3)) + 4
        frequencies = self.doppler * np.cos(np.pi * (np.arange(n_rays) + 0.5) / n_rays)
        gains = complex_normal(rng, (n_rays, n_frames * antennas)) * math.sqrt(user.power / n_rays)
        h = _sum_of_sinusoids(frequencies, gains, n_symbols)
        return np.ascontiguousarray(h.reshape(n_symbols, n_frames, antennas).swapaxes(0, 1))


def _sum_of_sinusoids(
    frequencies: NDArray[np.float64], gains: NDArray[np.complex128], n: int
) -> NDArray[np.complex128]:
    """sum_k gains[k] exp(2 pi j frequencies[k] t) at n times centred on 0, by a non-uniform FFT.

    Each line is blurred onto a twice-oversampled grid with a Gaussian, which is divided out after.
    """
    from scipy import fft, sparse

    size = fft.next_fast_len(2 * n)
    variance = 2 * _SPREAD / (3 * math.pi)
    position = frequencies[:, None] * size
    bins = np.floor(position).astype(np.int64) + np.arange(1 - _SPREAD, _SPREAD + 1)
    blur = np.exp(-((bins - position) ** 2) / (2 * variance)) / math.sqrt(2 * math.pi * variance)
    starts = np.arange(len(frequencies) + 1) * bins.shape[1]
    spread = sparse.csc_array((blur.ravel(), bins.ravel() % size, starts), (size, len(gains)))
    t = np.arange(n) - n // 2
    blurred = fft.ifft(spread @ gains, axis=0, norm="forward", overwrite_x=True)[t]
    return blurred * np.exp(2 * variance * (np.pi * t / size) ** 2)[:, None]
