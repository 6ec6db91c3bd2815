"""Digests of code and state, which decide whether stored counts may be reused.

Users' code is followed from the receiver through everything that it reaches: globals, closures,
classes, attributes and other modules. So editing a helper changes the digest, while editing the
rest of a script does not. An installed package counts as a whole.
"""

import ast
import dis
import importlib.util
import pickle
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sims._common.digests import file_digest, hash_bytes, package_digest
from sims._study.plugins import is_library

_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)
# What the interpreter records about a class or module without it changing behaviour.
_BOOKKEEPING = {
    *("__annotations__", "__builtins__", "__cached__", "__dict__", "__doc__", "__file__"),
    *("__firstlineno__", "__loader__", "__path__", "__slotnames__", "__spec__", "__weakref__"),
    *("__dataclass_fields__", "__warningregistry__", "_abc_impl"),
}
_CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable"),
    *("co_argcount", "co_kwonlyargcount", "co_flags"),
)
_LOOKUPS = {"eval", "exec", "globals", "__import__", "importlib", "import_module"}
_PICKLE_PROTOCOL = 4


class Fingerprinter:
    """Makes digests, and notes the users' modules that it meets on the way."""

    def __init__(self) -> None:
        self.user_modules: set[str] = set()
        # Remembered for one run only, since files change between runs.
        self._home, self._package_digest = cache(self._describe_module), cache(package_digest)

    def __call__(self, value: Any) -> str:
        """Raises whatever `value` raises on being taken apart, as a lock or a socket does."""
        return self._digest(value, {}).hex()

    def _digest(self, value: Any, seen: dict[int, tuple[int, Any]]) -> bytes:
        if type(value) in _ATOMS:
            return hash_bytes(repr(value).encode())
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return hash_bytes(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        if type(value) in (set, frozenset):  # their order changes from one process to the next
            return hash_bytes(b"".join(sorted(self._digest(item, dict(seen)) for item in value)))
        if not isinstance(value, tuple | CodeType):
            if id(value) in seen:
                return hash_bytes(f"seen {seen[id(value)][0]}".encode())
            seen[id(value)] = (len(seen), value)  # held, so that its id is not reused
        parts = (self._digest(part, seen) for part in self._parts(value))
        return hash_bytes(type(value).__name__.encode() + b"".join(parts))

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) is dict:
            return value.items()
        if isinstance(value, CodeType):
            return [getattr(value, name) for name in _CODE_FIELDS]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, ModuleType):
            return [self._home(value.__name__), is_library(value.__name__) or _members(value)]
        if isinstance(value, type):
            named = [self._home(value.__module__), value.__qualname__]
            if is_library(value.__module__):
                return named
            return [*named, type(value), value.__bases__, _members(value)]
        return self._object_parts(value)

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        module, code = function.__globals__.get("__name__", ""), function.__code__
        yield self._home(module), code.co_qualname
        if not is_library(module):
            yield code, _globals_used(function), tuple(self._imports(function))
        elif _is_exported(function):
            yield self._home(function.__module__), function.__qualname__
            return
        yield function.__defaults__, function.__kwdefaults__, tuple(vars(function).items())
        yield tuple(cell.cell_contents for cell in function.__closure__ or ())

    def _object_parts(self, value: Any) -> Any:
        if isinstance(value, cached_property):
            return [value.func]
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return [value.py_func, value.targetoptions]  # its pickle holds a random name
        reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
        parts = reduce(value) if reduce else value.__reduce_ex__(_PICKLE_PROTOCOL)
        if isinstance(parts, str):  # pickled by name, as a compiled or a cached function is
            home = self._home(getattr(value, "__module__", None) or type(value).__module__)
            # Pickling fails if the name does not lead back to it, and so says nothing of it.
            return [home, parts, getattr(value, "__wrapped__", None) or pickle.dumps(value)]
        return [tuple(part) if isinstance(part, Iterator) else part for part in parts]

    def _imports(self, function: FunctionType) -> Iterator[Any]:
        """The modules that a function imports when it is called."""
        for name, members in _import_statements(function):
            if is_library(name):
                yield self._home(name)
            else:
                yield __import__(name, fromlist=members)  # `import a.b` gives all of a

    def _describe_module(self, module: str) -> str:
        """What stands for a module beside the members that are followed."""
        if is_library(module):
            return f"{module} {self._package_digest(module.partition('.')[0])}"
        self.user_modules.add(module)
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if file.endswith(tuple(EXTENSION_SUFFIXES)):
            return file_digest(Path(file))
        return _side_effects(Path(file)) if file.endswith(".py") and module != "__main__" else ""


def _side_effects(source: Path) -> str:
    """A module's statements that do more than define names, such as setting a library's options."""

    def only_defines(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=[ast.Name()]) | ast.Expr(value=ast.Constant()):
                return True
        return isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom)

    statements = ast.parse(source.read_bytes()).body
    return "".join(ast.dump(statement) for statement in statements if not only_defines(statement))


def _members(owner: Any) -> tuple[Any, ...]:
    return tuple(item for item in sorted(vars(owner).items()) if item[0] not in _BOOKKEEPING)


def _is_exported(function: FunctionType) -> bool:
    """Whether it is a library's own, and not a closure that a library made for a user."""
    module = function.__module__ or ""
    named = getattr(sys.modules.get(module), function.__name__, None) is function
    return is_library(module) and (named or "<locals>" not in function.__code__.co_qualname)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _globals_used(function: FunctionType) -> tuple[Any, ...]:
    steps = list(_instructions(function.__code__))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    words = {step.argval for step in steps if step.opcode in dis.hasname}
    if names & _LOOKUPS or "__subclasses__" in words or {"sys", "modules"} <= words:
        raise ValueError("it looks names up as it runs")
    return tuple((name, function.__globals__.get(name)) for name in sorted(names))


def _import_statements(function: FunctionType) -> Iterator[tuple[str, tuple[str, ...]]]:
    steps = list(_instructions(function.__code__))
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            package = function.__globals__.get("__package__")
            yield importlib.util.resolve_name(name, package), members.argval or ()
