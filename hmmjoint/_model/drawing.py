"""Random fading and noise. NumPy's own normal draws would take longer than detection."""

import functools
import math

import numpy as np

from hmmjoint._simd.compiling import kernel
from hmmjoint._simd.elementary import log, sqrt
from hmmjoint._simd.lanes import Complex, Lanes, polynomial
from hmmjoint._simd.tables import Arena, table, too_small
from hmmjoint._simd.tracing import formula, width, zero_lanes

_ANGLE_BITS = 22
_RADIUS_BITS = 64 - _ANGLE_BITS  # the tail of |z|^2 is followed down to probability 2e-13
_BLOCK = 32


@functools.cache
def _taylor(first: int) -> list[float]:
    """cos(x) if `first` is 0 and sin(x) / x if 1, in powers of x^2: 1e-14 up to pi / 2."""
    return [(-1) ** k / math.factorial(2 * k + first) for k in range(10)]


@formula
def _box_muller(uniform: Lanes, turns: Lanes) -> Complex:
    """CN(0, 1), from two uniform numbers in (0, 1)."""
    half = math.pi * (turns - 0.5)
    root = Complex(polynomial(_taylor(0), half * half), half * polynomial(_taylor(1), half * half))
    return root * root * sqrt(-log(uniform))


@kernel
def complex_normals(arena: Arena, words: np.ndarray, out: np.ndarray) -> None:
    """Turn each 64-bit random word into one CN(0, 1) draw."""
    zero = zero_lanes(0.0)
    uniforms, turns = table(arena, zero, (_BLOCK,)), table(arena, zero, (_BLOCK,))
    normals = table(arena, Complex(zero, zero), (_BLOCK,))
    if too_small(arena):
        return
    step = _BLOCK * width(zero)
    for start in range(0, len(words), step):
        source, target = words[start : start + step], out[start : start + step]
        for i in range(len(source)):  # lanes past a row's end run on into the next row
            word = np.int64(source[i] >> np.uint64(_ANGLE_BITS))
            uniforms[0, i] = (word + 0.5) * 2.0**-_RADIUS_BITS
            word = np.int64(source[i] & np.uint64(2**_ANGLE_BITS - 1))
            turns[0, i] = (word + 0.5) * 2.0**-_ANGLE_BITS
        for row in range(_BLOCK):
            normals[row] = _box_muller(uniforms[row], turns[row])
        for i in range(len(target)):
            row, lane = divmod(i, width(zero))
            target[i] = normals[row, lane]


@kernel
def gauss_markov(h: np.ndarray, power: float, a: float) -> None:
    """Turn CN(0, 1) draws `h[frame, t, antenna]` into stationary fading, in place."""
    amplitude = math.sqrt(power)
    innovation = amplitude * math.sqrt((1 - a) * (1 + a))
    n_frames, n_symbols, antennas = h.shape
    for frame in range(n_frames):
        for antenna in range(antennas):
            track = h[frame, :, antenna]
            real, imag, gain = 0.0, 0.0, amplitude
            for t in range(n_symbols):
                real, imag = a * real + gain * track[t].real, a * imag + gain * track[t].imag
                track[t], gain = complex(real, imag), innovation


@kernel
def add_signal(y: np.ndarray, scale: float, h: np.ndarray, x: np.ndarray) -> None:
    """y = scale y + h x, in place, where `x[frame, t]` is the same on every antenna."""
    n_frames, n_symbols, antennas = y.shape
    for frame in range(n_frames):
        for t in range(n_symbols):
            for antenna in range(antennas):
                at = frame, t, antenna
                y[at] = complex(scale * y[at].real, scale * y[at].imag) + h[at] * x[frame, t]
