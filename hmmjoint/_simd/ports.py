"""A traced kernel's arguments, and moving numbers between its arrays and the lanes."""

from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmmjoint._simd.control import loop, when
from hmmjoint._simd.elementary import minimum
from hmmjoint._simd.lanes import WORD, Complex, Lanes, Number, Operand, lanes, scalar
from hmmjoint._simd.tracing import INTEGER, Condition, Count, Index, emit, index, width

_CACHE_LINE, _CACHE_SHARE = 64, 2**18
_DOUBLE = ir.DoubleType()


def symbolic(context: Any, kind: Any, value: ir.Value) -> Any:
    """An argument as the kernel sees it. Tuples keep their shape and their names."""
    if isinstance(kind, types.BaseTuple):
        members: Any = kind
        values = cgutils.unpack_tuple(emit(), value, len(members))
        parts = [symbolic(context, *part) for part in zip(members, values, strict=True)]
        is_named = isinstance(kind, types.BaseNamedTuple)
        return members.instance_class(*parts) if is_named else tuple(parts)
    if isinstance(kind, types.Array):
        return Array(context, kind, value)
    if isinstance(kind, types.Boolean):
        return Condition(value)
    if isinstance(kind, types.Integer):
        return Index(context.cast(emit(), value, kind, types.intp))
    if isinstance(kind, types.Complex):
        return Complex(*map(scalar, cgutils.unpack_tuple(emit(), value, 2)))
    return scalar(value)


class Array:
    """A C-contiguous NumPy array. It is indexed on all its axes at once, with no bounds checks."""

    def __init__(self, context: Any, kind: types.Array, value: ir.Value) -> None:
        array = context.make_array(kind)(context, emit(), value)
        self._context, self._dtype, self._data = context, kind.dtype, array.data
        self.shape = [Index(n) for n in cgutils.unpack_tuple(emit(), array.shape, kind.ndim)]
        self.strides = [Index(n) for n in cgutils.unpack_tuple(emit(), array.strides, kind.ndim)]
        self.given = Index(array.nitems) > 0
        self.is_complex = isinstance(kind.dtype, types.Complex)

    def address(self, where: Any) -> ir.Value:
        first, *rest = where if isinstance(where, tuple) else (where,)
        for i, extent in zip(rest, self.shape[1:], strict=True):
            first = extent * first + i
        return emit().gep(self._data, [index(first).value])

    def __getitem__(self, where: Any) -> Any:
        value = self._context.unpack_value(emit(), self._dtype, self.address(where))
        return symbolic(self._context, self._dtype, value)

    def __setitem__(self, where: Any, item: Any) -> None:
        def element(x: Lanes) -> ir.Value:
            return emit().extract_element(x.converted(_DOUBLE).value, WORD(0))

        if isinstance(item, Complex):
            value = cgutils.make_anonymous_struct(emit(), [element(item.real), element(item.imag)])
        else:
            value = element(item) if isinstance(item, Lanes) else item.value
        self._context.pack_value(emit(), self._dtype, value, self.address(where))


def _shuffled(a: ir.Value, b: ir.Value, order: Sequence[int]) -> ir.Value:
    return emit().shuffle_vector(a, b, ir.VectorType(WORD, len(order))(list(order)))


def whole(x: Lanes) -> Index:
    """A scalar as an index, rounded towards zero."""
    return Index(emit().fptosi(emit().extract_element(x.value, WORD(0)), INTEGER))


class Rows:
    """The rows of arrays that are in the lanes.

    The arrays are of float64 or complex128. Scaling is done in that precision, so that any scale
    survives in float32.
    """

    def __init__(self, rows: Sequence[Index]) -> None:
        self.rows = rows

    def _addresses(self, array: Array, at: tuple[Count, ...]) -> list[ir.Value]:
        kind = ir.VectorType(_DOUBLE, 1 + array.is_complex).as_pointer()
        return [emit().bitcast(array.address((row, *at)), kind) for row in self.rows]

    def read(self, array: Array, at: tuple[Count, ...], scale: Operand = 1) -> Number:
        parts = [emit().load(address, align=8) for address in self._addresses(array, at)]
        while len(parts) > 1:
            order = range(2 * parts[0].type.count)
            parts = [_shuffled(a, b, order) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        both = (Lanes(parts[0]) * scale).converted(lanes(0).precision.element).value
        if not array.is_complex:
            return Lanes(both)
        return Complex(*(Lanes(_shuffled(both, both, range(i, 2 * width(), 2))) for i in (0, 1)))

    def flags(self, array: Array, at: tuple[Count, ...]) -> Lanes:
        """Truth values, as 1 or 0."""
        value = ir.VectorType(ir.IntType(1), width())(None)
        for lane, row in enumerate(self.rows):
            value = emit().insert_element(value, array[(row, *at)].value, WORD(lane))
        return Lanes(emit().uitofp(value, lanes(0).value.type))

    def write(
        self, number: Number, array: Array, at: tuple[Count, ...], scale: Operand = 1
    ) -> None:
        """Nothing is written to an empty array."""
        n = 1 + array.is_complex
        with when(array.given):
            both = number.real
            if array.is_complex:
                order = [lane + half * width() for lane in range(width()) for half in (0, 1)]
                both = Lanes(_shuffled(both.value, lanes(number.imag).value, order))
            value = (both.converted(_DOUBLE) * scale).value
            for lane, address in enumerate(self._addresses(array, at)):
                emit().store(_shuffled(value, value, range(n * lane, n * lane + n)), address, 8)

    def prefetch(self, array: Array, t: Index, step: Count) -> None:
        """Ask for what will be wanted soon: there are too many lanes for the processor to foresee.

        That is part `t` of the next vector's frames if they fit in the cache, and otherwise these
        frames some way on, in the direction of `step`. An address outside the array is harmless.
        """
        frame_bytes, symbol_bytes = array.strides[:2]
        origin = array.address((self.rows[0],) + (0,) * (len(array.shape) - 1))
        start = Index(emit().ptrtoint(origin, INTEGER))
        small = frame_bytes * width() <= _CACHE_SHARE
        with when(array.given & small):
            ahead = start + width() * (frame_bytes + t * symbol_bytes)
            for line in loop((width() * symbol_bytes + _CACHE_LINE - 1) // _CACHE_LINE):
                _prefetch_line(ahead + line * _CACHE_LINE)
        with when(array.given & ~small):
            ahead = start + t * symbol_bytes + step * 4 * _CACHE_LINE
            for lane in loop(index(width())):
                _prefetch_line(ahead + lane * frame_bytes)


def all_rows(count: Index) -> Iterator[Rows]:
    """Loop over `count` rows, as many at a time as there are lanes. Spare lanes repeat the last."""
    for vector in loop((count + width() - 1) // width()):
        yield Rows([minimum(vector * width() + lane, count - 1) for lane in range(width())])


def listed_rows(numbers: Array) -> Iterator[Rows]:
    """Likewise, over the rows with these numbers."""
    for places in all_rows(numbers.shape[0]):
        yield Rows([numbers[place] for place in places.rows])


def _prefetch_line(address: Index) -> None:
    pointer = cgutils.voidptr_t
    kind = ir.FunctionType(ir.VoidType(), [pointer, WORD, WORD, WORD])
    function = emit().module.declare_intrinsic("llvm.prefetch", [pointer], kind)
    for_reading, second_level, data = WORD(0), WORD(2), WORD(1)
    emit().call(
        function, [emit().inttoptr(address.value, pointer), for_reading, second_level, data]
    )


def in_double(number: Operand) -> Lanes:
    """Lanes of double precision, for long sums."""
    return lanes(number).converted(_DOUBLE)
