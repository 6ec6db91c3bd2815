"""Random orders that never change.

NumPy promises that a seeded PCG64 always gives the same raw words. It makes no such promise for a
Generator's methods.
"""

import numbers

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks


def word_source(rng: _checks.Seed) -> np.random.BitGenerator:
    source = _checks.generator(rng).bit_generator
    return np.random.PCG64(source.seed_seq) if isinstance(rng, numbers.Integral) else source  # type: ignore[arg-type]


def permutation(source: np.random.BitGenerator, n: int) -> NDArray[np.intp]:
    return np.argsort(source.random_raw(n), kind="stable")
