"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
import sys
import types
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import codegen
from numba.extending import intrinsic, register_jitable

from hmmjoint._simd import ports, tracing
from hmmjoint._simd.control import when
from hmmjoint._simd.lanes import PRECISIONS
from hmmjoint._simd.tables import ALIGNMENT

F = TypeVar("F", bound=Callable[..., Any])

MAX_SCRATCH_BYTES = 2**31

_CONFIG: Any = numba.config
_FEATURES = _CONFIG.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32

# Kernels allocate nothing, so they need no reference counts; nor checks for division by zero.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()


def lane_count(dtype: Any) -> int:
    """How many frames share a vector register."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def inline(function: F) -> F:
    """A small function of a kernel, compiled into each of its callers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def routine(function: F) -> F:
    """A larger function of a kernel, which its callers may share."""
    return register_jitable(**_OPTIONS)(function)


def _compiled(function: Any, namespace: dict[str, Any], identity: Any) -> Any:
    """`function` with these globals. It runs without the GIL, and its machine code is kept on disk.

    Numba notices edits to the entry point's own file only, and processes that add signatures to one
    cache index can race. So each instance has files of its own, named after the processor, the
    sources in this folder and the `identity`.
    """
    if _CONFIG.DISABLE_JIT:
        raise OSError("hmmjoint's kernels run only when compiled: unset NUMBA_DISABLE_JIT")
    name = f"{_digest(Path(__file__).parent)}{_FEATURES}{_CONFIG.CPU_NAME}{identity}"
    twin = types.FunctionType(function.__code__, namespace)
    twin.__qualname__ += "_" + hashlib.sha256(name.encode()).hexdigest()[:16]
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(twin)
    with contextlib.suppress(RuntimeError):  # nowhere writable: compile in every process
        dispatcher.enable_caching()
    return dispatcher


def _identity(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A kernel may call on the sources in its own folder and in this one, and on no others."""
    sources = _digest(Path(function.__code__.co_filename).parent)
    return function.__qualname__, sources, tuple(map(numba.typeof, arguments))


def kernel(function: F) -> F:
    """An entry point from Python, in Numba's own language."""
    instances: dict[Any, Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = _fingerprint(arguments)
        if key not in instances:
            identity = _identity(function, arguments)
            instances.setdefault(key, _compiled(function, function.__globals__, identity))
        return instances[key](*arguments)

    return cast(F, call)


def traced_kernel(function: Callable[..., Callable[[], None]]) -> Callable[..., None]:
    """An entry point from Python, called as `kernel(dtype, constants, *arguments)`.

    `function(constants, *arguments)` lays out its tables, and returns what does the work.
    It is traced once for each `dtype` of the lanes, value of `constants` and type of the arguments.
    """
    instances: dict[Any, Any] = {}

    @functools.wraps(function)
    def call(dtype: Any, constants: Hashable, *arguments: Any) -> None:
        key = dtype, constants, _fingerprint(arguments)
        if key not in instances:
            identity = _identity(function, arguments), np.dtype(dtype), constants
            body = _tracer(functools.partial(function, constants), np.dtype(dtype), constants)
            instances.setdefault(key, _compiled(_entry, globals() | {"_body": body}, identity))
        _with_scratch(instances[key], arguments)

    return call


_body: Any = None  # each instance of `_entry` has its own


def _entry(scratch: np.ndarray, arguments: tuple[Any, ...]) -> int:
    return _body(scratch, arguments)


def _tracer(function: Callable[..., Any], dtype: np.dtype, subject: Any) -> Any:
    """A Numba function that returns the scratch memory needed, and does the work if it has that."""
    vector = ir.VectorType(PRECISIONS[dtype.name].element, lane_count(dtype))

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        if subject and sys.stderr and sys.stderr.isatty():
            print(f"hmmjoint: compiling for {subject}, once only", file=sys.stderr)
        builder.function.attributes.add("optsize")  # loops over tables are short: don't unroll them
        # Numba would optimise each function, and then again with its module, to no gain.
        context.active_code_library._optimize_functions = lambda _: None
        memory = context.make_array(call.args[0])(context, builder, values[0])
        trace = tracing.Trace(builder, vector, memory.data)
        with tracing.tracing(trace):
            work = function(*ports.symbolic(context, call.args[1], values[1]))
            with when(tracing.Index(memory.nitems) >= trace.scratch_used):
                work()
        return tracing.index(trace.scratch_used).value

    return intrinsic(lambda _, scratch, arguments: (numba.intp(scratch, arguments), emit))


def _with_scratch(instance: Any, arguments: tuple[Any, ...]) -> None:
    size = instance(np.empty(0, np.uint8), arguments)
    if size > MAX_SCRATCH_BYTES:
        raise ValueError(
            f"the job is too large: it needs {size / 2**30:.1f} GB of working memory per core, and"
            f" the limit is {MAX_SCRATCH_BYTES / 2**30:.0f} GB: use fewer components"
        )
    if size:
        memory = np.empty(size + ALIGNMENT, np.uint8)
        instance(memory[-memory.ctypes.data % ALIGNMENT :], arguments)


def _fingerprint(value: Any) -> Any:
    """What decides a value's Numba type, found far sooner than `numba.typeof` finds the type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return tuple(map(_fingerprint, value)) if isinstance(value, tuple) else type(value)
