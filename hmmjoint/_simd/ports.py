"""Move numbers between the lanes and arrays whose first axis is the frame.

`first` is the frame in lane 0, `at` holds the other indices, and `port` is a table of one item.
Scaling is done in double precision, so that any scale survives in float32.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload

from hmmjoint._simd.compiling import inline, intrinsic
from hmmjoint._simd.lanes import Lanes, Number
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import width

_CACHE_LINE, _CACHE_SHARE = 64, 2**18


@inline
def gather(array: np.ndarray, first: int, at: Any, scale: float, port: Table) -> Number:
    """Lanes beyond the last frame repeat the first."""
    present = min(width(port[0]), len(array) - first)
    for lane in range(present):
        frame = np.uintp(first + lane)  # unsigned: no test for wrapping
        port[0, lane] = _scaled(array[(frame, *at)], scale)
    for lane in range(present, width(port[0])):
        port[0, lane] = port[0, 0]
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


@inline
def prefetch(array: np.ndarray, first: int, t: int, lanes: int, step: int) -> None:
    """Ask for what will be wanted soon: there are too many lanes for the processor to foresee it.

    That is part `t` of the next vector's frames if they fit in the cache, and otherwise these
    frames some way on, in the direction of `step`. An address outside the array is harmless.
    """
    frame_bytes, symbol_bytes = array.strides[:2]
    start = np.intp(array.ctypes.data) + first * frame_bytes
    if frame_bytes * lanes <= _CACHE_SHARE:
        start += lanes * (frame_bytes + t * symbol_bytes)
        for offset in range(0, lanes * symbol_bytes, _CACHE_LINE):
            _prefetch_line(start + offset)
    else:
        start += t * symbol_bytes + step * 4 * _CACHE_LINE
        for lane in range(lanes):
            _prefetch_line(start + lane * frame_bytes)


@intrinsic
def _prefetch_line(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> None:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, second_level, data = word(0), word(2), word(1)
        builder.call(
            function, [builder.inttoptr(values[0], pointer), for_reading, second_level, data]
        )

    return types.none(types.intp), emit
