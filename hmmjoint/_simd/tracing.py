"""Teach Numba about lanes, records of lanes, and formulas over them.

A formula is plain Python without branches. Numba does not compile it: it is run once per set of
argument types on symbolic `Lanes`, and the instructions that it emits land in the calling loop.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global, signature
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
)

from hmmjoint._simd.compiling import intrinsic, lane_count
from hmmjoint._simd.lanes import PRECISIONS, Complex, Lanes, Mask, Vector, parts

F = TypeVar("F", bound=Callable[..., Any])


class Structure(NamedTuple):
    """The class of a traced value, and the structures of its fields."""

    kind: type
    fields: tuple["Structure", ...] = ()

    def leaves(self) -> list[type]:
        return [leaf for field in self.fields for leaf in field.leaves()] or [self.kind]

    def __str__(self) -> str:
        return f"{self.kind.__name__}({','.join(map(str, self.fields))})"


class Traced(types.Type):
    """Numba's type for `Lanes`, a `Mask`, or a dataclass of them."""

    def __init__(self, structure: Structure, dtype: str, lanes: int) -> None:
        self.structure, self.dtype, self.lanes = structure, dtype, lanes
        super().__init__(f"{structure}<{lanes}x{dtype}>")

    def of(self, value: Any) -> "Traced":
        """The type of a symbolic value that was computed from one of this type."""
        return Traced(_structure(value), self.dtype, self.lanes)

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.name, ()

    def vector(self, leaf: type = Lanes) -> ir.VectorType:
        element = PRECISIONS[self.dtype].element if leaf is Lanes else ir.IntType(1)
        return ir.VectorType(element, self.lanes)

    @property
    def struct(self) -> ir.LiteralStructType:
        return ir.LiteralStructType([self.vector(leaf) for leaf in self.structure.leaves()])


@register_model(Traced)
class _TracedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Traced) -> None:
        super().__init__(manager, kind, kind.struct)


def _structure(value: Any) -> Structure:
    fields = () if isinstance(value, Vector) else tuple(map(_structure, parts(value)))
    return Structure(type(value), fields)


def _vectors(value: Any) -> list[ir.Value]:
    if isinstance(value, Vector):
        return [value.value]
    return [vector for part in parts(value) for vector in _vectors(part)]


def _assemble(builder: ir.IRBuilder, structure: Structure, vectors: Iterator[ir.Value]) -> Any:
    if not structure.fields:
        return structure.kind(builder, next(vectors))
    return structure.kind(*(_assemble(builder, field, vectors) for field in structure.fields))


def _broadcast(builder: ir.IRBuilder, scalar: ir.Value, vector: ir.VectorType) -> ir.Value:
    first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _symbolic(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, like: Traced) -> Any:
    """A Numba value as a formula's argument. Scalars fill every lane."""
    if isinstance(kind, Traced):
        vectors = (builder.extract_value(value, i) for i in range(len(value.type)))
        return _assemble(builder, kind.structure, vectors)
    if isinstance(kind, types.Boolean):
        return Mask(builder, _broadcast(builder, value, like.vector(Mask)))
    if isinstance(kind, types.Complex):
        halves = cgutils.unpack_tuple(builder, value, 2)
        return Complex(
            *(_symbolic(context, builder, kind.underlying_float, v, like) for v in halves)
        )
    scalar = context.cast(builder, value, kind, getattr(types, like.dtype))
    return Lanes(builder, _broadcast(builder, scalar, like.vector()))


def _first_traced(kinds: Any) -> Traced:
    return next(kind for kind in kinds if isinstance(kind, Traced))


def _run(function: Callable[..., Any], context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    like = _first_traced(kinds)
    pairs = zip(kinds, values, strict=True)
    return function(*(_symbolic(context, builder, kind, value, like) for kind, value in pairs))


@functools.cache
def _result_type(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    """Found by a rehearsal, in an LLVM function that is thrown away."""
    context = cpu_target.target_context
    arguments = ir.FunctionType(ir.VoidType(), [context.get_value_type(kind) for kind in kinds])
    rehearsal = ir.Function(ir.Module(), arguments, "rehearsal")
    builder = ir.IRBuilder(rehearsal.append_basic_block())
    result = _run(function, context, builder, kinds, rehearsal.args)
    like = _first_traced(kinds)
    return types.Tuple(list(map(like.of, result))) if isinstance(result, tuple) else like.of(result)


def _emit(function: Callable[..., Any], context: Any, builder: Any, call: Any, values: Any) -> Any:
    def packed(result: Any) -> ir.Value:
        return cgutils.make_anonymous_struct(builder, _vectors(result))

    result = _run(function, context, builder, call.args, values)
    if isinstance(result, tuple):
        return context.make_tuple(builder, call.return_type, [packed(part) for part in result])
    return packed(result)


def _register(target: Any, function: Callable[..., Any], *signatures: tuple[Any, ...]) -> None:
    class Template(AbstractTemplate):
        key = target

        def generic(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if kwargs or not any(isinstance(kind, Traced) for kind in args):
                return None
            kinds = tuple(map(types.unliteral, args))
            return signature(_result_type(function, kinds), *kinds)

    infer_global(target, types.Function(Template))
    for arguments in signatures:
        lower_builtin(target, *arguments)(functools.partial(_emit, function))


def formula(function: F) -> F:
    """Let compiled code call `function`, with positional arguments of which one at least is traced.

    It returns lanes, a record, or a tuple of them.
    """
    _register(function, function, (types.VarArg(types.Any),))
    return function


def record(kind: Any) -> Any:
    """Let compiled code build this dataclass of lanes and read its fields and properties."""
    return formula(kind)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Traced

    def generic_resolve(self, kind: Traced, name: str) -> Any:  # type: ignore[override]
        return _result_type(_getter(name), (kind,))


@lower_getattr_generic(Traced)
def _lower_attribute(context: Any, builder: Any, kind: Traced, value: Any, name: str) -> Any:
    return _emit(_getter(name), context, builder, signature(None, kind), [value])


_getter = functools.cache(operator.attrgetter)


def _register_operators() -> None:
    binary = [(Traced, Traced), (Traced, types.Number), (types.Number, Traced)]
    for name in ("add", "sub", "mul", "truediv", "and", "or", "xor"):
        for key in (f"__{name}__", f"__i{name}__"):
            _register(getattr(operator, key), getattr(operator, f"__{name}__"), *binary)
    for relation in (operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge):
        _register(relation, relation, *binary)
    for unary in (operator.neg, operator.invert, abs):
        _register(unary, unary, (Traced,))


_register_operators()
record(Complex)


@intrinsic
def zero_lanes(_: Any, example: Any) -> Any:
    """Lanes of zeros, real or complex and single or double as the scalar `example` is.

    A tuple of n such scalars gives lanes that span n registers.
    """
    scalars = example.types if isinstance(example, types.UniTuple) else [example]
    is_complex = isinstance(scalars[0], types.Complex)
    structure = Structure(Complex, (Structure(Lanes),) * 2) if is_complex else Structure(Lanes)
    dtype = str(scalars[0].underlying_float if is_complex else scalars[0])
    kind = Traced(structure, dtype, len(scalars) * lane_count(dtype))
    return kind(example), lambda *_: kind.struct(None)


@intrinsic
def width(_: Any, value: Traced) -> Any:
    """The number of lanes in `value`."""
    return types.intp(value), lambda context, *_: context.get_constant(types.intp, value.lanes)


@intrinsic
def is_complex(_: Any, number: Traced) -> Any:
    """A constant of the compiled instance, so a branch on it costs nothing."""
    answer = number.structure.kind is Complex
    return types.boolean(number), lambda context, *_: context.get_constant(types.boolean, answer)


@intrinsic
def any_lane(_: Any, mask: Traced) -> Any:
    """Whether the mask holds in some lane. Use it only to skip work that would change nothing."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        word = ir.IntType(mask.lanes)
        bits = builder.bitcast(builder.extract_value(values[0], 0), word)
        return builder.icmp_unsigned("!=", bits, word(0))

    return types.boolean(mask), emit
