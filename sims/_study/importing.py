"""Finding users' code by name, beside the study file or installed."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

OUR_PACKAGES = {"hmmjoint", "sims"}
_STANDARD_LIBRARY = Path(pkgutil.__file__).parent
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def is_library(module: str) -> bool:
    """Whether a module comes with Python, with this project or from an installed package."""
    package = module.partition(".")[0]
    if package in ("", "__main__"):
        return False
    if package in OUR_PACKAGES:
        return True
    loaded = sys.modules.get(package)
    spec = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(package)
    if package in sys.stdlib_module_names:  # unless a user's own wave.py or code.py hides it
        source = Path((spec and spec.origin) or "")
        if source.suffix != ".py" or source.is_relative_to(_STANDARD_LIBRARY):
            return True
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(_INSTALL_FOLDERS.intersection(Path(place).parts) for place in places if place)


class PluginModules(NamedTuple):
    """The "module:name" entries of a study, and the folder to look in first."""

    folder: str
    names: list[str]

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Import the folder's modules afresh, and forget them afterwards.

        A notebook then sees edits, and two studies may each have their own `my_receivers.py`.
        """
        if not self.names:
            yield
            return
        hidden, wrote_no_bytecode = _forget_modules(Path(self.folder)), sys.dont_write_bytecode
        sys.path.insert(0, self.folder)
        sys.dont_write_bytecode = True  # a .pyc misses an edit made within the same second
        importlib.invalidate_caches()
        try:
            yield
        finally:
            _forget_modules(Path(self.folder))
            sys.modules.update(hidden)
            sys.path.remove(self.folder)
            sys.dont_write_bytecode = wrote_no_bytecode

    def set_up_libraries(self) -> None:
        """Import those that this machine has, for settings such as a library's precision."""
        for name in self.names:
            with suppress(ValueError):
                find(name)


def _forget_modules(folder: Path) -> dict[str, Any]:
    present = {entry.name.partition(".")[0] for entry in folder.glob("*")} - {"__main__"}
    names = [name for name in list(sys.modules) if name.partition(".")[0] in present]
    return {name: sys.modules.pop(name) for name in [n for n in names if not is_library(n)]}


def user_modules() -> list[ModuleType]:
    """Those that have been imported from source files, and are no library's."""
    loaded = {name: m for name, m in list(sys.modules.items()) if type(m) is ModuleType}
    from_source = (n for n, m in loaded.items() if str(vars(m).get("__file__")).endswith(".py"))
    return [loaded[n] for n in from_source if loaded[n].__name__ == n and not is_library(n)]


def module_of(target: str) -> str:
    """The module in "module:name", "module.py:name" or "module.name"."""
    module, colon, _ = target.partition(":")
    return module.removesuffix(".py") if colon else target.rpartition(".")[0]


def find(target: str | Callable[..., Any]) -> Callable[..., Any]:
    """The callable that "module:name" refers to."""
    if callable(target):
        return target
    try:
        found = pkgutil.resolve_name(target.replace(".py:", ":"))
    except Exception as error:
        raise ValueError(f"cannot load {target!r}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise TypeError(f'{target!r} is not a function or class; write "module:name"')
    return found
