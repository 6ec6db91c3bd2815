"""Random fading and noise. NumPy's own normal draws would take longer than detection."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hmmjoint._simd.compiling import inline, kernel, traced_kernel
from hmmjoint._simd.control import loop
from hmmjoint._simd.elementary import log, minimum, sqrt
from hmmjoint._simd.lanes import Complex, Lanes, lanes, polynomial
from hmmjoint._simd.ports import Array
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import index, width

_ANGLE_BITS = 22
_RADIUS_BITS = 64 - _ANGLE_BITS  # the tail of |z|^2 is followed down to probability 2e-13
_BLOCK = 32
_WORDS_AT_ONCE = 2**16
_IN_CACHE = 2**14  # complex numbers
_SPREAD = 9  # grid points each side of a spectral line; the error is exp(-2.1 _SPREAD), 6e-9


@functools.cache
def _taylor(first: int) -> list[float]:
    """cos(x) if `first` is 0 and sin(x) / x if 1, in powers of x^2: 1e-14 up to pi / 2."""
    return [(-1) ** k / math.factorial(2 * k + first) for k in range(10)]


def _box_muller(uniform: Lanes, turns: Lanes) -> Complex:
    """CN(0, 1), from two uniform numbers in (0, 1)."""
    half = math.pi * (turns - 0.5)
    root = Complex(polynomial(_taylor(0), half * half), half * polynomial(_taylor(1), half * half))
    return root * root * sqrt(-log(uniform))


@traced_kernel
def _complex_normals(_: None, words: Array, out: Array) -> Callable[[], None]:
    """Turn each 64-bit random word into one CN(0, 1) draw."""
    uniforms, turns = Table(lanes(0), _BLOCK), Table(lanes(0), _BLOCK)
    normals = Table(Complex(lanes(0), lanes(0)), _BLOCK)

    def draw() -> None:
        step = _BLOCK * width()
        for block in loop((words.shape[0] + step - 1) // step):
            start = block * step
            count = minimum(words.shape[0] - start, step)
            for i in loop(count):  # lanes past a row's end run on into the next row
                uniforms.set_lane(0, i, words[start + i] >> _ANGLE_BITS)
                turns.set_lane(0, i, words[start + i] & (2**_ANGLE_BITS - 1))
            for row in loop(index(_BLOCK)):
                uniform = (uniforms[row] + 0.5) * 2.0**-_RADIUS_BITS
                normals[row] = _box_muller(uniform, (turns[row] + 0.5) * 2.0**-_ANGLE_BITS)
            for i in loop(count):
                out[start + i] = normals.lane(i // width(), i & (width() - 1))

    return draw


def complex_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """Independent CN(0, 1) draws."""
    draws = np.empty(math.prod(shape), np.complex128)
    for start in range(0, len(draws), _WORDS_AT_ONCE):
        part = draws[start : start + _WORDS_AT_ONCE]
        words = rng.integers(2**64, size=len(part), dtype=np.uint64)
        _complex_normals(np.float64, None, words, part)
    return draws.reshape(shape)


@kernel
def autoregress(h: np.ndarray, amplitude: float, k: tuple, c: tuple, state: np.ndarray) -> None:
    """Turn CN(0, 1) draws `h[frame, t, antenna]` into stationary fading, in place.

    They drive the lattice with reflections `k` and complements `c`. It gains a stage at each of the
    first symbols, which starts it in its stationary law. `state` is scratch, a number per stage.
    """
    n_frames, n_symbols, antennas = h.shape
    order = len(k)
    for frame in range(n_frames):
        for antenna in range(antennas):
            track = h[frame, :, antenna]
            for t in range(n_symbols):
                forward, gain = track[t], amplitude
                for m in range(order - 1, -1, -1):
                    if m < t:
                        backward = state[m]
                        if m + 1 < order:
                            state[m + 1] = c[m] * backward - gain * k[m].conjugate() * forward
                        forward, gain = _times(k[m], backward) + _times(gain * c[m], forward), 1.0
                track[t] = state[0] = forward if t else amplitude * forward


@inline
def _times(a: complex, z: complex) -> complex:
    """a z. Numba would make a real `a` complex first, and spend twice the products."""
    if isinstance(a, float):
        return complex(a * z.real, a * z.imag)
    return a * z


def sum_of_sinusoids(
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
    unblur = np.exp(2 * variance * (np.pi * t / size) ** 2)
    sums, step = np.empty((gains.shape[1], n), complex), max(_IN_CACHE // size, 1)
    for part in (slice(start, start + step) for start in range(0, len(sums), step)):
        blurred = fft.ifft((spread @ gains[:, part]).T, norm="forward")
        np.multiply(blurred.take(t, axis=1), unblur, out=sums[part])
    return sums.T


@kernel
def add_signal(y: np.ndarray, scale: float, h: np.ndarray, x: np.ndarray) -> None:
    """y = scale y + h x, in place, where `x[frame, t]` is the same on every antenna."""
    n_frames, n_symbols, antennas = y.shape
    for frame in range(n_frames):
        for t in range(n_symbols):
            for antenna in range(antennas):
                at = frame, t, antenna
                y[at] = _times(scale, y[at]) + h[at] * x[frame, t]
