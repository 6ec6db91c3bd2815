"""Arrays for the kernels to read and fill."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_PAGE = 2**21


def dense(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Contiguous, aligned and writable, so that one compiled kernel serves every caller."""
    return np.require(array, dtype, ["C", "W", "A"])


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`, but from a megabyte up the array lies on whole huge pages.

    NumPy asks for those only from 4 MB, and not at an array's ends. Faults on the small pages
    there would take a tenth of the receiver's time.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE // 2:
        return np.empty(shape, dtype)
    block = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    start = -block.ctypes.data % _HUGE_PAGE
    return block[start : start + size].view(dtype).reshape(shape)
