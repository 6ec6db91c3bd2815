"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_CONFIG: Any = numba.config
_FEATURES = _CONFIG.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32

# Kernels allocate nothing, so they need no reference counts; nor checks for division by zero.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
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


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`, whose result is not called with the arguments of its definition."""
    return numba.extending.intrinsic(definition)


def kernel(function: F) -> F:
    """An entry point from Python. It runs without the GIL, and its machine code is kept on disk.

    Numba notices edits to the entry point's own file only, and processes that add signatures to one
    cache index can race. So each variant has files of its own, named after the sources in its
    folder and in this one, the processor and the argument types. A kernel may call no others.
    """
    sources = _digest(Path(__file__).parent) + _digest(Path(function.__code__.co_filename).parent)

    @functools.cache
    def variant(argument_types: tuple[Any, ...]) -> Any:
        identity = f"{sources}{_FEATURES}{_CONFIG.CPU_NAME}{argument_types}"
        twin = types.FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ += "_" + hashlib.sha256(identity.encode()).hexdigest()[:16]
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(twin)
        with contextlib.suppress(RuntimeError):  # nowhere writable: compile in every process
            dispatcher.enable_caching()
        return dispatcher

    chosen: dict[Any, Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = _fingerprint(arguments)
        if key not in chosen:
            chosen[key] = variant(tuple(map(numba.typeof, arguments)))
        return chosen[key](*arguments)

    return cast(F, call)


def _fingerprint(value: Any) -> Any:
    """What decides a value's Numba type, found far sooner than `numba.typeof` finds the type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return tuple(map(_fingerprint, value)) if isinstance(value, tuple) else type(value)
