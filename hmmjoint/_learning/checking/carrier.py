"""The carrier offset that is left in a recording, from the turn between its pilots."""

import numpy as np
from numpy.typing import NDArray

from hmmjoint._learning.checking.evidence import View, score

_CLEAR = 4.0  # the size of a complex score that chance passes about once in 10,000 at worst
_GROUPS, _CLEAR_T = 16, 6.0  # Student's t on 15 degrees of freedom passes 6 twice in 100,000
_HARMLESS_TURN, _HARMLESS_TURN_BETWEEN_PILOTS = 0.05, 0.5  # radians


def harmful_offset(view: View, rotations: int, correlation: float | None) -> float | None:
    """The offset in cycles per symbol, if it is beyond doubt and too fast to pass for fading."""
    first, second = view.schedule.pairs
    if not len(first):
        return None
    gap = int(np.bincount(second - first).argmax())
    products = view.pilot_products[:, second - first == gap].ravel()
    if abs(score(products)) < _CLEAR:
        return None
    turn = float(np.angle(products.sum())) / gap
    alias = _alias(view, turn, gap, rotations)
    harmless = min(_HARMLESS_TURN, _HARMLESS_TURN_BETWEEN_PILOTS / gap)
    if correlation is not None:
        harmless = min(harmless, np.sqrt(1 - correlation**2) / 2)
    if alias or (abs(turn) > harmless and _is_steady(products)):
        return (turn / (2 * np.pi) + alias / gap + 0.5) % 1 - 0.5
    return None


def _alias(view: View, turn: float, gap: int, rotations: int) -> int:
    """How many whole turns between pilots the data symbols show; the fewest, where they can't say.

    Raising the product of neighbours to the constellation's order of symmetry removes the data.
    """
    neighbours = view.products(slice(None, -1), slice(1, None)).sum(axis=-1)
    powers = abs(neighbours) * np.sign(neighbours) ** rotations
    aliases = np.array(sorted(range(-gap, gap + 1), key=lambda k: abs(turn + 2 * np.pi * k / gap)))
    fits = (score(powers) * np.exp(-1j * rotations * (turn + 2 * np.pi * aliases / gap))).real
    best = fits.round(6).argmax()
    mismatch = abs(np.exp(2j * np.pi * rotations * aliases[best] / gap) - 1)
    return int(aliases[best]) if fits[best] - fits[0] > _CLEAR * mismatch else 0


def _is_steady(products: NDArray[np.complex128]) -> bool:
    """Fading turns the phase too, but either way: do all parts of the recording agree?"""
    parts = np.array([part.sum() for part in np.array_split(products, _GROUPS)])
    lag = np.angle(parts * products.sum().conj())
    return abs(np.angle(products.sum())) > _CLEAR_T * lag.std(ddof=1) / np.sqrt(_GROUPS)
