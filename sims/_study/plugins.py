"""A function or a factory that a study names, with its options and the files that it reads."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sims._common import sweep
from sims._common.checks import check_table, suggest
from sims._common.sweep import Settings
from sims._study.importing import find

FORMS = ("function", "factory")


@dataclass(frozen=True, eq=False)
class Plugin:
    """Its code is looked up on first use, and each copy of it is built once."""

    form: str
    target: str | Callable[..., Any]
    options: Settings  # as the study gives them
    files: tuple[Path, ...] = ()
    located: Settings = field(default_factory=dict)  # options again, with paths that will open

    @classmethod
    def read(cls, table: Settings, folder: Path, reserved: Collection[str] = ()) -> "Plugin":
        """From a table with no sweep left in it. Its keys are options, but for those `reserved`."""
        form = form_of(table, FORMS)
        if not (isinstance(table[form], str) or callable(table[form])):
            raise TypeError(f'{form} must be "module:name" or a callable, got {table[form]!r}')
        options = {k: v for k, v in table.items() if k not in (form, "depends_on", *reserved)}
        files = declared_files(table, folder)
        located = _locate_files(options, folder, files)
        return cls(form, table[form], options, tuple(files), located)

    @cached_property
    def code(self) -> Callable[..., Any]:
        return find(self.target)

    @cached_property
    def built(self) -> Callable[..., Any]:
        """What is called on each block of frames."""
        options = self.options | self.located
        return self.code(**options) if self.form == "factory" else partial(self.code, **options)

    def check_call(self, arguments: tuple[str, ...], optional: Collection[str] = ()) -> None:
        """That it takes its options, beside `arguments` and those `optional` that it declares."""
        arguments = arguments if self.form == "function" else ()
        signature = signature_of(self.code)
        parameters = list(signature.parameters.values())[len(arguments) :]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            check_table(self.options, [*(p.name for p in parameters), "depends_on"])
        supplied = {p.name: None for p in parameters if arguments and p.name in optional}
        try:
            signature.bind(*arguments, **supplied | self.options)
        except TypeError as error:
            call = ", ".join((*arguments, *(f"{key}=..." for key in self.options)))
            raise TypeError(f"it cannot be called with ({call}): {error}") from None


def signature_of(target: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(target)
    except ValueError:  # compiled code need not have one
        return inspect.signature(lambda *arguments, **keywords: None)


def shaped(name: str, values: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """What a plug-in returned, as an array of the shape that it must have."""
    array = np.asarray(values)
    if array.shape != shape:
        found = f"shape {array.shape}" if array.ndim else type(values).__name__
        raise ValueError(f"its {name} must have shape {shape}, got {found}")
    return array


def as_table(entry: Any) -> Mapping[str, Any]:
    """An entry in full, where it was just "module:name" or a callable."""
    if isinstance(entry, str) or callable(entry):
        return {"factory" if isinstance(entry, type) else "function": entry}
    check_table(entry)
    return entry


def form_of(table: Mapping[str, Any], forms: tuple[str, ...]) -> str:
    """Which of the keys `forms` the table has."""
    given = [form for form in forms if form in table]
    if len(given) == 1:
        return given[0]
    hints = [f" ({key!r}: {suggest(key, forms)})" for key in table if not given]
    hint = next((hint for hint in hints if "did you mean" in hint), "")
    raise ValueError(f"give exactly one of {', '.join(forms[:-1])} and {forms[-1]}{hint}")


def declared_files(table: Mapping[str, Any], folder: Path) -> list[Path]:
    names = table.get("depends_on", ())
    names = names if sweep.is_list(names) else [names]
    if not all(isinstance(name, str | Path) for name in names):
        raise TypeError(f"depends_on must list file names, got {names!r}")
    paths = [folder / Path(name).expanduser() for name in names]
    for path in paths:
        if not path.exists():
            raise ValueError(f"depends_on names {path}, which does not exist")
    return paths


def _locate_files(value: Any, folder: Path, found: list[Path]) -> Any:
    """Add the files that an option names to `found`, from the study's folder or the current one.

    Returns the option, with a whole path for any name that the current folder could not open.
    """
    if type(value) is dict:
        return {key: _locate_files(item, folder, found) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_locate_files(item, folder, found) for item in value)
    if not isinstance(value, str | Path):
        return value
    # Unlike Path's methods, these take any text without complaint.
    here, beside = (base / os.path.expanduser(value) for base in (Path(), folder))  # noqa: PTH111
    paths = [path.absolute() for path in (here, beside) if os.path.isfile(path)]  # noqa: PTH113
    found += dict.fromkeys(paths)
    elsewhere = paths and here.suffix and paths[0] != Path(value).absolute()
    return type(value)(paths[0]) if elsewhere else value
