"""Move numbers between the lanes and arrays whose first axis is the frame.

`first` is the frame in lane 0, `at` holds the other indices, and `port` is a table of one item.
Scaling is done in double precision, so that any scale survives in float32.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hmmjoint._kernel.compiling import inline
from hmmjoint._kernel.lanes import Lanes, Number
from hmmjoint._kernel.tables import Table
from hmmjoint._kernel.tracing import width


@inline
def gather(array: np.ndarray, first: int, at: Any, scale: float, port: Table) -> Number:
    """Lanes beyond the last frame repeat it."""
    for lane in range(width(port[0])):
        frame = np.uintp(min(first + lane, len(array) - 1))  # unsigned: no test for wrapping
        port[0, lane] = _scaled(array[(frame, *at)], scale)
    return port[0]


@inline
def scatter(
    value: Number, scale: float, array: np.ndarray, first: int, at: Any, port: Table
) -> None:
    port[0] = value
    for lane in range(min(width(value), len(array) - first)):
        array[(np.uintp(first + lane), *at)] = _scaled(port[0, lane], scale)


@inline
def accumulate(value: Lanes, totals: np.ndarray, first: int, port: Table) -> None:
    port[0] = value
    column = totals[first:]
    for lane in range(min(width(value), len(column))):
        column[lane] += port[0, lane]


def _scaled(number: Any, scale: Any) -> Any:
    """number * scale. Numba's own product would make the scale complex first."""
    return number * scale


@overload(_scaled, jit_options={"forceinline": True})
def _compile_scaled(number: Any, scale: Any) -> Any:
    def by_parts(number: Any, scale: Any) -> Any:
        return complex(number.real * scale, number.imag * scale)

    return by_parts if isinstance(number, types.Complex) else _scaled
