"""Tables of symbols or records in scratch memory, with no bounds checks."""

import math
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from hmmjoint._simd.control import Span, fold, loop, select, when
from hmmjoint._simd.lanes import WORD, Lanes, Mask, broadcast, lanes, scalar
from hmmjoint._simd.records import conformed, leaves, rebuilt
from hmmjoint._simd.tracing import INTEGER, Count, Index, current, emit, index, width

ALIGNMENT = 64  # of the widest lanes
_MOST_PLAIN_FIELDS = 9  # items this small compile quickly as they are, and run faster
_IN_REGISTERS = 13  # vectors that can be gathered at once, with 16 registers


class Choice:
    """An index that differs by lane, from `numbers` that are whole. It is below `count`."""

    def __init__(self, numbers: Lanes, count: Count | None = None) -> None:
        self._whole = emit().fptosi(numbers.value, ir.VectorType(WORD, width()))
        self.count = index(width() + 1 if count is None else count)
        self._memory = cgutils.alloca_once(emit(), self._whole.type)
        emit().store(self._whole, self._memory)

    def in_lane(self, lane: Count) -> Index:
        words = emit().bitcast(self._memory, WORD.as_pointer())
        return Index(emit().sext(emit().load(emit().gep(words, [index(lane).value])), INTEGER))

    def equals(self, i: Index) -> Mask:
        return Mask(
            emit().icmp_signed("==", self._whole, broadcast(emit().trunc(i.value, WORD), width()))
        )

    def gather(self, row: Any) -> Any:
        """In each lane, the chosen one of the records `row(i)`.

        Blending whole rows is faster than the processor's own gather.
        """
        few = self.count <= width()

        def blend(total: Any, step: Index) -> Any:
            i = select(few, step, self.in_lane(step))
            return select(self.equals(i), row(i), total)

        first = row(select(few, index(0), self.in_lane(0)))
        return fold(Span(1, select(few, self.count, width()) - 1), first, blend)


def _alias_tag(name: str) -> Any:
    """Tells LLVM that memory of this name overlaps no other, so loads can move out of loops."""
    module, zero = emit().module, INTEGER(0)
    kind = module.add_metadata([name, module.add_metadata(["scratch"]), zero])
    return module.add_metadata([kind, kind, zero])


def _opaque(address: Any) -> Any:
    """The same address, in a form that LLVM's loop strength reduction can't see into.

    That pass would weigh every field of every item, which takes a third of the time to compile.
    """
    pointer = cgutils.voidptr_t
    kind = ir.FunctionType(pointer, [pointer, INTEGER])
    mask = emit().module.declare_intrinsic("llvm.ptrmask", [pointer, INTEGER], kind)
    masked = emit().call(mask, [emit().bitcast(address, pointer), INTEGER(-8)])
    return emit().bitcast(masked, address.type)


class Table:
    """Uninitialised room for items with the types of `like`.

    It is indexed on all its axes at once. The first index may be a `Choice`.
    """

    def __init__(self, like: Any, *shape: Count) -> None:
        trace, kinds = current(), [leaf.value.type for leaf in leaves(like)]
        self.like, self._shape, self._kind = like, shape, kinds[0]
        start = emit().gep(trace.scratch, [index(trace.scratch_used).value])
        self._start = emit().bitcast(start, ir.ArrayType(self._kind, len(kinds)).as_pointer())
        leaf_bytes = 8 if self._kind == INTEGER else width() * lanes(0).precision.bits // 8
        size = math.prod(shape, start=index(len(kinds) * leaf_bytes))  # type: ignore[type-var]
        self._tag = _alias_tag(f"table at {start.name}")
        trace.scratch_used += (size + ALIGNMENT - 1) & -ALIGNMENT

    def _addresses(self, first: Count, rest: Any, fields: range | None = None) -> Iterator[Any]:
        flat = index(first)
        for i, extent in zip(rest, self._shape[1:], strict=True):
            flat = flat * extent + i
        item = emit().gep(self._start, [flat.value], inbounds=True)
        if len(leaves(self.like)) > _MOST_PLAIN_FIELDS:
            item = _opaque(item)
        for field in fields or range(len(leaves(self.like))):
            yield emit().gep(item, [WORD(0), WORD(field)], inbounds=True)

    def _load(self, address: Any) -> Any:
        loaded = emit().load(address)
        loaded.set_metadata("tbaa", self._tag)
        return loaded

    def _store(self, value: Any, address: Any) -> None:
        emit().store(value, address).set_metadata("tbaa", self._tag)

    def __getitem__(self, where: Any) -> Any:
        first, *rest = where if isinstance(where, tuple) else (where,)
        if not isinstance(first, Choice):
            return rebuilt(self.like, map(self._load, self._addresses(first, rest)))
        every, found = range(len(leaves(self.like))), []
        for fields in (every[i : i + _IN_REGISTERS] for i in every[::_IN_REGISTERS]):

            def row(i: Index, fields: range = fields) -> tuple[Lanes, ...]:
                return tuple(Lanes(self._load(a)) for a in self._addresses(i, rest, fields))

            found += first.gather(row)
        return rebuilt(self.like, (leaf.value for leaf in found))

    def __setitem__(self, where: Any, item: Any) -> None:
        first, *rest = where if isinstance(where, tuple) else (where,)
        if isinstance(first, Choice):  # of a table of plain lanes, and an item that they share
            return self._scatter(first, item)
        values = leaves(conformed(self.like, item))
        for leaf, address in zip(values, self._addresses(first, rest), strict=True):
            self._store(leaf.value, address)

    def _scatter(self, choice: Choice, number: Any) -> None:
        few = choice.count <= width() // 2
        for i in loop(select(few, choice.count, 0)):
            self[i] = select(choice.equals(i), lanes(number), self[i])
        with when(~few):
            for lane in range(width()):
                self.set_lane(choice.in_lane(lane), lane, number)

    def _elements(self, i: Count, lane: Count) -> Iterator[Any]:
        for address in self._addresses(i, ()):
            elements = emit().bitcast(address, self._kind.element.as_pointer())
            yield emit().gep(elements, [index(lane).value])

    def lane(self, i: Count, lane: Count) -> Any:
        """One frame's item, as scalars."""
        return rebuilt(self.like, (scalar(self._load(a)).value for a in self._elements(i, lane)))

    def set_lane(self, i: Count, lane: Count, number: Any) -> None:
        """Set one frame's entry in a table of plain lanes."""
        value = Lanes(ir.VectorType(self._kind.element, 1)(None)).lift(number).value
        self._store(emit().extract_element(value, WORD(0)), next(self._elements(i, lane)))
