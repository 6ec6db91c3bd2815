"""Digests of a plug-in's source and options, under which its counts are filed.

They need not catch every change, since a run also computes a stored block again: see `resume`.
"""

import ast
import importlib.util
import inspect
import io
import pickle
from collections.abc import Iterator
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
    if isinstance(value, type | FunctionType):
        return str, (value.__qualname__,), _definition(value)
    if type(value).__module__.startswith("numba."):  # its pickle holds a random name
        return str, (), value.py_func
    reduced = value.__reduce_ex__(_PROTOCOL)
    if isinstance(reduced, str):  # pickled by name, as a compiled or a cached function is
        return str, (reduced,), getattr(value, "__wrapped__", None)
    return reduced


def _definition(value: Any) -> list[Any]:
    """The source of a user's function or class, and the constants and helpers that it names."""
    if isinstance(value, type):
        ours = is_library(value.__module__)
        named = {} if ours else {"bases": value.__bases__, **vars(value)}
        named = {k: v for k, v in named.items() if callable(v) or not k.startswith("__")}
    else:
        ours, scopes = (
            is_library(value.__globals__.get("__name__", "")),
            inspect.getclosurevars(value),
        )
        keywords = tuple((value.__kwdefaults__ or {}).items())
        named = {"defaults": (value.__defaults__, keywords), **scopes.nonlocals}
        named |= {} if ours else scopes.globals
    # Lists and dictionaries in a script are mostly logs and caches, which change as it runs.
    held = [item for item in sorted(named.items()) if not isinstance(item[1], list | dict | set)]
    return [value.__module__ if ours else _own_source(value), held]


def _own_source(value: Any) -> str:
    """Nothing for a lambda, whose line may hold the rest of a study."""
    with suppress(OSError, TypeError):
        if value.__name__ != "<lambda>":
            return inspect.getsource(value.__code__ if isinstance(value, FunctionType) else value)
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
