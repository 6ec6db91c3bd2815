"""Signal constellations, their bit labels and their rotation symmetry."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks

MAX_POINTS = 256
_SAME_POINT = 1e-12


@dataclass(frozen=True)
class Constellation:
    """Equally likely points in order of bit label, scaled to unit energy.

    The first bit sent is the label's most significant one.

    Examples
    --------
    >>> Constellation([3, -3]) == BPSK
    True
    >>> QAM16.bits_per_symbol, QAM16.rotations
    (4, 4)
    """

    points: tuple[complex, ...]

    def __post_init__(self) -> None:
        points = np.array(_checks.complex_numbers("points", self.points))
        if not 2 <= len(points) <= MAX_POINTS or len(points).bit_count() != 1:
            raise ValueError(f"points must number 2, 4, 8, ... or {MAX_POINTS}, got {len(points)}")
        if len(set(points)) < len(points):
            raise ValueError("points must all differ")
        rms = np.hypot.reduce(abs(points)) / np.sqrt(len(points))
        if abs(rms - 1) > 1e-14:  # so that rebuilding a constellation gives an equal one
            points = points / rms
        object.__setattr__(self, "points", tuple(points.tolist()))

    @staticmethod
    def named(name: str) -> "Constellation":
        """BPSK, QPSK, 8-PSK or 16-QAM, in any case, with or without the hyphen."""
        key = name.lower().replace("-", "")
        _checks.one_of("constellation", key, _BY_NAME)
        return _BY_NAME[key]

    @property
    def bits_per_symbol(self) -> int:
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


BPSK = Constellation((1, -1))
QPSK = Constellation((1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j))
PSK8 = Constellation(tuple(np.exp(0.25j * np.pi * np.array([0, 1, 3, 2, 7, 6, 4, 5]))))
QAM16 = Constellation(
    tuple(complex(p.real * i, p.imag * q) for p in QPSK.points for i in (1, 3) for q in (1, 3))
)
_BY_NAME = {"bpsk": BPSK, "qpsk": QPSK, "8psk": PSK8, "psk8": PSK8, "16qam": QAM16, "qam16": QAM16}
