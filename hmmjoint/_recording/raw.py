"""Files of interleaved samples with no header."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hmmjoint._recording.common import UnusableRecording, check_size

_PARTS = {
    "<f4": ("cf32", "fc32", "32fc", "c64", "cfile", "complex"),
    "<f8": ("cf64", "fc64"),
    "<i2": ("sc16", "cs16", "ci16"),
    "i1": ("sc8", "cs8", "ci8"),
    "u1": ("cu8",),
}
_PART_BY_NAME = {name: np.dtype(part) for part, names in _PARTS.items() for name in names}
SUFFIXES = (*(f".{name}" for name in _PART_BY_NAME), ".iq", ".raw", ".bin", ".dat")
_WIDEST_RANGE = 1e15  # between the deciles of a signal's magnitudes
_NUMBERS_LOOKED_AT = 2**16


def part_type(dtype: DTypeLike) -> np.dtype[Any]:
    """The type of a sample's real part, from NumPy's name for either or a radio's for both."""
    if isinstance(dtype, str) and dtype.lower() in _PART_BY_NAME:
        return _PART_BY_NAME[dtype.lower()]
    try:
        part = np.empty(0, dtype).real.dtype
    except (TypeError, ValueError, SyntaxError):
        part = None
    if part is None or part.kind not in "fiu":
        raise ValueError(
            f"dtype must be a NumPy type such as int16 or complex128, or one of"
            f" {', '.join(_PART_BY_NAME)}, got {dtype!r}"
        )
    return part


def read_raw(path: Path, antennas: int, part: np.dtype[Any] | None) -> NDArray[Any]:
    """(symbols, antennas). Integers are scaled to +-1, as SigMF's are."""
    if part is None:
        part = _PART_BY_NAME.get(path.suffix.lower()[1:], _PART_BY_NAME["cf32"])
    size, sample_size = path.stat().st_size, 2 * part.itemsize
    check_size([size // sample_size])
    if size % (sample_size * antennas):
        raise UnusableRecording(
            f"it is truncated, or not pairs of {part.name} on {antennas} antenna(s): its {size:,}"
            f" bytes are not a multiple of {sample_size * antennas}. Check the dtype (--dtype)"
        )
    with np.errstate(invalid="ignore"):  # a signalling NaN
        numbers = np.fromfile(path, part).astype(float)
    if part.kind == "f":
        _check_number_format(numbers, part)
    else:
        numbers /= 2.0 ** (8 * part.itemsize - 1)
        numbers -= part.kind == "u"
    return numbers.view(complex).reshape(-1, antennas)


def _check_number_format(numbers: NDArray[np.float64], part: np.dtype[Any]) -> None:
    """Bytes of any other format, read as floats, give exponents that are all over the place."""
    some = numbers[:: len(numbers) // _NUMBERS_LOOKED_AT | 1]
    magnitudes = np.nan_to_num(abs(some[some != 0]), nan=np.finfo(float).max)
    if len(magnitudes):
        low, high = np.quantile(magnitudes, [0.1, 0.9], method="nearest")
        if high / _WIDEST_RANGE > low:
            raise UnusableRecording(
                f"its numbers make no sense as {part.name}. Give the dtype (--dtype): int16 for"
                " UHD's default, uint8 for an RTL-SDR, int8 for a HackRF, or complex128"
            )
