"""One pass over the samples' powers, before any receiver sees them."""

import math

import numpy as np

from hmmjoint._simd.compiling import inline, kernel, routine

NEIGHBOURS = 96  # a burst of up to a quarter of these is impulsive; a longer one is a gain change
STANDS_OUT = 12.0  # Rayleigh fading passes this many times its upper quartile once in 10^7 draws


@kernel
def screen(
    received: np.ndarray,
    missing: np.ndarray,
    totals: np.ndarray,
    least: float,
    suspect: float,
    most: float,
) -> tuple[int, int, float, float]:
    """Mark the outliers of `received[frame, symbol, antenna]` as missing; see `Thresholds`.

    `totals[frame]` gets the sum of the kept powers. Returns how many samples were kept, how many
    were erased though not exactly zero, the sum of the kept powers' squares, and the greatest power
    (inf if any is not finite).
    """
    kept, dropped, squares, peak = 0, 0, 0.0, 0.0
    for frame in range(len(received)):
        samples, absent, total = received[frame], missing[frame], 0.0
        for t in range(len(samples)):
            if absent[t]:
                continue
            power = _power(samples, t)
            if not power <= peak:
                peak = power if power > peak else math.inf
            if least <= power <= suspect or (
                least <= power <= most and not _stands_out(samples, absent, t)
            ):
                kept, total, squares = kept + 1, total + power, squares + power * power
            else:
                absent[t], dropped = True, dropped + (power != 0)
        totals[frame] = total
    return kept, dropped, squares, peak


@inline
def _power(samples: np.ndarray, t: int) -> float:
    power = 0.0
    for antenna in range(samples.shape[1]):
        power += samples[t, antenna].real ** 2 + samples[t, antenna].imag ** 2
    return power


@routine
def _stands_out(samples: np.ndarray, absent: np.ndarray, t: int) -> bool:
    """Whether sample t is `STANDS_OUT` times the upper quartile of its neighbours in the frame."""
    start = max(0, min(t - NEIGHBOURS // 2, len(samples) - NEIGHBOURS - 1))
    level, heard, comparable = _power(samples, t) / STANDS_OUT, 0, 0
    for other in range(start, min(start + NEIGHBOURS + 1, len(samples))):
        if other != t and not absent[other]:
            power = _power(samples, other)
            heard, comparable = heard + (power > 0), comparable + (power > level)
            if 4 * comparable > NEIGHBOURS:
                break
    return 4 * comparable <= heard
