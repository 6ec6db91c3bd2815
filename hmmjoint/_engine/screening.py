"""One pass over the samples' powers, before any receiver sees them."""

import math

import numpy as np

from hmmjoint._simd.compiling import kernel


@kernel
def screen(
    received: np.ndarray, missing: np.ndarray, low: float, high: float
) -> tuple[int, int, float, float]:
    """Mark as missing the rows of `received[sample, antenna]` whose power is not within bounds.

    Of the rows not missing already, returns how many were kept, how many were dropped though not
    exactly zero, the sum of the kept powers, and the greatest power (inf if any is not finite).
    """
    kept, dropped, total, peak = 0, 0, 0.0, 0.0
    for i in range(len(received)):
        if missing[i]:
            continue
        power = 0.0
        for antenna in range(received.shape[1]):
            power += received[i, antenna].real ** 2 + received[i, antenna].imag ** 2
        if not power <= peak:
            peak = power if power > peak else math.inf
        if low <= power <= high:
            kept, total = kept + 1, total + power
        else:
            missing[i], dropped = True, dropped + (power != 0)
    return kept, dropped, total, peak
