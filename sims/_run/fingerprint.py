"""Digests of a plug-in's source and options, under which its counts are filed.

They need not catch every change, since a run also computes a stored block again: see `resume`.
"""

import ast
import importlib.util
import inspect
import io
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from sims._common.digests import file_digest, hash_bytes, package_digest, text_digest
from sims._study.importing import OUR_PACKAGES, is_library, module_of
from sims._study.plugins import Plugin

_PROTOCOL = 4


def fingerprint(plugin: Plugin) -> str:
    """A module that is named counts whole, with those that it imports.

    An object counts by its own source and what it holds, since the script around it is where
    people edit the study.
    """
    target: Any = plugin.target
    if isinstance(target, str):
        module = module_of(target)
        target = target, plugin.code if module == "__main__" else _module_digest(module)
    stream = io.BytesIO()
    with suppress(RecursionError, pickle.PicklingError):  # what was written by then will do
        _Describer(stream, _PROTOCOL).dump((plugin.form, sorted(plugin.options.items()), target))
    return hash_bytes(stream.getvalue()).hex()


class _Describer(pickle.Pickler):
    """Writes the same bytes in every process, for anything. They are never read back."""

    def persistent_id(self, value: Any) -> Any:
        return sorted(map(repr, value)) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        try:
            return _reduced(value)
        except Exception:  # a lock, an open file or the like
            return str, (type(value).__name__,)


def _reduced(value: Any) -> Any:
    """As `__reduce__` would. What may lead back to the value goes last, where pickle allows it."""
    if isinstance(value, ModuleType):
        name = value.__name__
        return str, (name if is_library(name) else _module_digest(name),)
    if isinstance(value, type):
        return str, (value.__qualname__,), _class_definition(value)
    if isinstance(value, FunctionType):
        return str, (value.__qualname__,), _function_definition(value)
    if type(value).__module__.startswith("numba."):  # its pickle holds a random name
        return str, (), value.py_func
    reduced = value.__reduce_ex__(_PROTOCOL)
    if isinstance(reduced, str):  # pickled by name, as a compiled or a cached function is
        return str, (reduced,), getattr(value, "__wrapped__", None)
    return reduced


def _class_definition(cls: type) -> Any:
    if is_library(cls.__module__):
        return cls.__module__
    members = {k: v for k, v in vars(cls).items() if callable(v) or not k.startswith("__")}
    return _source(cls), cls.__bases__, _constants(members)


def _function_definition(function: FunctionType) -> Any:
    """Its source, and the constants and helpers that it names. A library's may wrap a user's."""
    code, scopes = function.__code__, inspect.getclosurevars(function)
    held = function.__defaults__, function.__kwdefaults__, _constants(scopes.nonlocals)
    if is_library(function.__globals__.get("__name__", "")):
        return function.__module__, held
    # A lambda's line may hold the rest of a study, and a prompt's functions have no source.
    source = "" if code.co_name == "<lambda>" else _source(code)
    literals = [constant for constant in code.co_consts if not inspect.iscode(constant)]
    return source or (code.co_names, literals), held, _constants(scopes.globals)


def _constants(named: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Less lists and the like, which are mostly logs and caches that change as a script runs."""
    return [item for item in sorted(named.items()) if not isinstance(item[1], list | dict | set)]


def _source(value: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(value)
    return ""


def _module_digest(module: str) -> str:
    if is_library(module):
        package = module.partition(".")[0]
        return package if package in OUR_PACKAGES else package_digest(package)
    found: dict[str, str] = {}
    _add_sources(module, found)
    return text_digest(sorted(found.items()))


def _add_sources(module: str, found: dict[str, str]) -> None:
    """A user's module, its packages and all that they import, less comments and layout."""
    for name in accumulate(module.split("."), "{}.{}".format):
        if name in found or is_library(name):
            continue
        with suppress(Exception):  # the name is not a module, or not one that works here
            spec = importlib.util.find_spec(name)
            path = Path((spec and spec.origin) or "")
            if path.suffix == ".py" and spec:
                tree = ast.parse(path.read_bytes())
                found[name] = ast.unparse(tree)
                for imported in _imports(tree, spec.parent):
                    _add_sources(imported, found)
            elif path.is_file():
                found[name] = file_digest(path)


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
