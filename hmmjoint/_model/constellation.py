"""Signal constellations, their bit labels and their rotation symmetry."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks

MAX_POINTS = 256
_SAME_POINT = 1e-12


@dataclass(frozen=True)
class Constellation:
    """Equally likely points in order of bit label, scaled to unit energy.

    The first bit sent is the label's most significant one.

    Attributes
    ----------
    points : tuple of complex
    scale : float
        What the given points were divided by.

    Examples
    --------
    >>> Constellation([3, -3]) == BPSK
    True
    >>> QAM16.bits_per_symbol, QAM16.rotations
    (4, 4)
    """

    points: tuple[complex, ...]
    scale: float = field(default=1.0, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        points = np.array(_checks.complex_numbers("points", self.points))
        if not 2 <= len(points) <= MAX_POINTS or len(points).bit_count() != 1:
            raise ValueError(f"points must number 2, 4, 8, ... or {MAX_POINTS}, got {len(points)}")
        if len(set(points)) < len(points):
            raise ValueError("points must all differ")
        rms = np.hypot.reduce(abs(points)) / np.sqrt(len(points))
        if abs(rms - 1) > 1e-14:  # so that rebuilding a constellation gives an equal one
            points = points / rms
            object.__setattr__(self, "scale", float(rms))
        object.__setattr__(self, "points", tuple(points.tolist()))

    @staticmethod
    def named(name: str) -> "Constellation":
        """BPSK, QPSK, 8-PSK, 16-QAM, 64-QAM or Gaussian, in any case; the hyphen is optional."""
        key = name.lower().replace("-", "")
        _checks.one_of("constellation", key, _BY_NAME)
        return _BY_NAME[key]

    @property
    def name(self) -> str | None:
        """What `named` takes to give this constellation, if anything."""
        return next((name for name, known in _BY_NAME.items() if known == self), None)

    @property
    def bits_per_symbol(self) -> int:
        """How many bits a point carries."""
        return len(self.points).bit_length() - 1

    @property
    def labels(self) -> NDArray[np.int8]:
        """The bits of each point, (points, bits per symbol)."""
        shifts = np.arange(self.bits_per_symbol)[::-1]
        return (np.arange(len(self.points))[:, None] >> shifts & 1).astype(np.int8)

    @property
    def rotations(self) -> int:
        """How many rotations, the identity included, map the points onto themselves."""
        points = np.array(self.points)
        for order in range(len(points), 1, -1):
            turned = points * np.exp(2j * np.pi / order)
            if abs(turned[:, None] - points).min(axis=1).max() < _SAME_POINT:
                return order
        return 1

    def modulate(self, bits: ArrayLike) -> NDArray[np.complex128]:
        """The points that carry `bits[..., bit]`."""
        bits, width = _checks.bit_array("bits", bits), self.bits_per_symbol
        if bits.ndim == 0 or bits.shape[-1] % width:
            raise ValueError(f"bits must come {width} to a symbol, got shape {bits.shape}")
        label = bits[..., ::width].astype(np.intp)
        for position in range(1, width):
            label = 2 * label + bits[..., position::width]
        return np.array(self.points).take(label)


class _Gaussian(Constellation):
    """CN(0, 1) symbols. They have no points and no bits; 0 rotations stands for all of them."""

    bits_per_symbol = rotations = 0

    def __post_init__(self) -> None:
        pass

    def modulate(self, bits: ArrayLike) -> NDArray[np.complex128]:
        raise ValueError("GAUSSIAN symbols carry no bits")

    def __repr__(self) -> str:
        return "GAUSSIAN"

    def __reduce__(self) -> str:
        return "GAUSSIAN"


def _built_in(points: Iterable[complex]) -> Constellation:
    """Its scale is 1, since users never see the points as they are written here."""
    return Constellation(Constellation(tuple(points)).points)


def _quadrants(levels: Iterable[tuple[int, int]]) -> Constellation:
    """Square QAM whose first two bits are QPSK's, and whose others pick a pair of `levels`."""
    return _built_in(complex(p.real * i, p.imag * q) for p, (i, q) in product(QPSK.points, levels))


BPSK = _built_in((1, -1))
QPSK = _built_in((1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j))
PSK8 = _built_in(np.exp(0.25j * np.pi * np.array([0, 1, 3, 2, 7, 6, 4, 5])))
QAM16 = _quadrants((2 - i, 2 - q) for i, q in product((1, -1), repeat=2))
QAM64 = _quadrants((4 - i * (2 - j), 4 - q * (2 - r)) for i, q, j, r in product((1, -1), repeat=4))
GAUSSIAN: Constellation = _Gaussian(())
"""The constellation of an interferer whose modulation is unknown: its symbols are CN(0, 1)."""

_BY_NAME = {"bpsk": BPSK, "qpsk": QPSK, "8psk": PSK8, "16qam": QAM16, "64qam": QAM64}
_BY_NAME |= {"gaussian": GAUSSIAN, "psk8": PSK8, "qam16": QAM16, "qam64": QAM64}
