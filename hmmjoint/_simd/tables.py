"""Tables of lanes or records in scratch memory, with no bounds checks or reference counts.

`table[i]` is an item, or a row if the table has more axes. In a one-axis table of `Lanes` or
`Complex`, `table[i, lane]` is one frame's number: that is how data enters and leaves.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hmmjoint._simd.compiling import inline, intrinsic
from hmmjoint._simd.lanes import Complex
from hmmjoint._simd.tracing import Traced

Table = Any
_INDEX = ir.IntType(64)
_ALIGNMENT = 128  # of the widest lanes


class _TableType(types.Type):
    def __init__(self, item: Traced, axes: int) -> None:
        self.item, self.axes = item, axes
        super().__init__(f"Table{axes}[{item}]")

    @property
    def row(self) -> Any:
        return self.item if self.axes == 1 else _TableType(self.item, self.axes - 1)

    @property
    def scalar(self) -> Any:
        return types.complex128 if self.item.structure.kind is Complex else types.float64


@register_model(_TableType)
class _TableModel(models.PrimitiveModel):
    """The address, then the stride in items of every axis but the last."""

    def __init__(self, manager: Any, kind: _TableType) -> None:
        members = [kind.item.struct.as_pointer()] + [_INDEX] * (kind.axes - 1)
        super().__init__(manager, kind, ir.LiteralStructType(members))


def _address(builder: Any, table: ir.Value, index: ir.Value) -> ir.Value:
    builder.function.attributes.add("optsize")  # loops over tables are short: don't unroll them
    if len(table.type) > 1:
        index = builder.mul(index, builder.extract_value(table, 1))
    return builder.gep(builder.extract_value(table, 0), [index], inbounds=True)


def _vector_addresses(builder: Any, item: Traced, address: ir.Value) -> list[ir.Value]:
    return [cgutils.gep_inbounds(builder, address, 0, i) for i in range(len(item.struct))]


def _lane_addresses(builder: Any, item: Traced, table: ir.Value, where: ir.Value) -> list[ir.Value]:
    index, lane = cgutils.unpack_tuple(builder, where, 2)
    pointer = item.vector().element.as_pointer()
    vectors = _vector_addresses(builder, item, _address(builder, table, index))
    return [builder.gep(builder.bitcast(vector, pointer), [lane]) for vector in vectors]


_LANE = types.UniTuple(types.intp, 2)


@type_callable(operator.getitem)
def _type_get(_: Any) -> Any:
    def typer(table: Any, where: Any) -> Any:
        if not isinstance(table, _TableType):
            return None
        if isinstance(where, types.Integer):
            return table.row(table, types.intp)
        return table.scalar(table, _LANE)

    return typer


@type_callable(operator.setitem)
def _type_set(_: Any) -> Any:
    def typer(table: Any, where: Any, value: Any) -> Any:
        if not isinstance(table, _TableType):
            return None
        if isinstance(where, types.Integer):
            return types.none(table, types.intp, table.item)
        return types.none(table, _LANE, table.scalar)

    return typer


@lower_builtin(operator.getitem, _TableType, types.Integer)
def _get(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kind, address = call.args[0], _address(builder, *values)
    if kind.axes == 1:
        members = [builder.load(a) for a in _vector_addresses(builder, kind.item, address)]
    else:
        members = [address, *cgutils.unpack_tuple(builder, values[0], kind.axes)[2:]]
    return cgutils.make_anonymous_struct(builder, members)


@lower_builtin(operator.setitem, _TableType, types.Integer, Traced)
def _set(context: Any, builder: Any, call: Any, values: Any) -> None:
    table, index, item = values
    addresses = _vector_addresses(builder, call.args[2], _address(builder, table, index))
    for i, address in enumerate(addresses):
        builder.store(builder.extract_value(item, i), address)


@lower_builtin(operator.getitem, _TableType, _LANE)
def _get_lane(context: Any, builder: Any, call: Any, values: Any) -> Any:
    item = call.args[0].item
    halves = [
        context.cast(builder, builder.load(address), getattr(types, item.dtype), types.float64)
        for address in _lane_addresses(builder, item, *values)
    ]
    return cgutils.make_anonymous_struct(builder, halves) if len(halves) == 2 else halves[0]


@lower_builtin(operator.setitem, _TableType, _LANE, types.Number)
def _set_lane(context: Any, builder: Any, call: Any, values: Any) -> None:
    item, (table, where, number) = call.args[0].item, values
    addresses = _lane_addresses(builder, item, table, where)
    halves = cgutils.unpack_tuple(builder, number, 2) if len(addresses) == 2 else [number]
    for half, address in zip(halves, addresses, strict=True):
        builder.store(
            context.cast(builder, half, types.float64, getattr(types, item.dtype)), address
        )


class Arena(NamedTuple):
    """Scratch memory that the caller owns, handed out in order.

    A kernel lays out all its tables, then returns at once if the arena is `too_small`.
    `with_scratch` calls it again with enough.
    """

    memory: np.ndarray
    used: np.ndarray


@intrinsic
def table(_: Any, arena: Any, like: Traced, shape: Any) -> Any:
    """An uninitialised table of items of the type of `like`, with the tuple `shape`."""
    kind, shape = _TableType(like, len(shape)), types.UniTuple(types.intp, len(shape))

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        arrays = zip(arena, cgutils.unpack_tuple(builder, values[0]), strict=True)
        memory, used = (context.make_array(t)(context, builder, v).data for t, v in arrays)
        strides = [_INDEX(1)]
        for extent in reversed(cgutils.unpack_tuple(builder, values[2])):
            strides.insert(0, builder.mul(strides[0], extent))
        size = builder.mul(strides[0], _INDEX(context.get_abi_sizeof(like.struct)))
        offset = builder.load(used)
        builder.store(builder.add(offset, size), used)
        start = builder.bitcast(builder.gep(memory, [offset]), like.struct.as_pointer())
        return cgutils.make_anonymous_struct(builder, [start, *strides[1:-1]])

    return kind(arena, like, shape), emit


@inline
def too_small(arena: Arena) -> bool:
    return arena.used[0] > len(arena.memory)


MAX_SCRATCH_BYTES = 2**31


def with_scratch(kernel: Any, *arguments: Any) -> None:
    """Call `kernel(arena, *arguments)` with the memory that it asks for."""
    empty = Arena(np.empty(0, np.uint8), np.zeros(1, np.int64))
    kernel(empty, *arguments)
    size = int(empty.used[0])
    if size > MAX_SCRATCH_BYTES:
        raise ValueError(
            f"the job is too large: it needs {size / 2**30:.1f} GB of working memory per core, and"
            f" the limit is {MAX_SCRATCH_BYTES / 2**30:.0f} GB"
        )
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    aligned = memory[-memory.ctypes.data % _ALIGNMENT :]
    kernel(Arena(aligned, np.zeros(1, np.int64)), *arguments)
