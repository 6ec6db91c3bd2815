"""Sweeps: a list in a table stands for one table per item."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

Settings = dict[str, Any]  # a table of a study file
Row = dict[str, Any]  # a line of the results, by column
KeyPath = tuple[str, ...]

MAX_COMBINATIONS = 10_000
_LIST_VALUED = {"pilots", "preamble", "constellation", "autoregression"}
_LIST_VALUED |= {"antenna_gains", "dc_offset", "depends_on"}


def expand(table: Mapping[str, Any]) -> list[Settings]:
    """Every combination of the table's lists, with the last key changing fastest.

    Examples
    --------
    >>> expand({"snr_db": [0, 10], "desired": {"pilots": [1, 0]}})
    [{'snr_db': 0, 'desired': {'pilots': [1, 0]}}, {'snr_db': 10, 'desired': {'pilots': [1, 0]}}]
    """
    choices = {path: _choices(path, value) for path, value in leaves(table)}
    count = math.prod(len(values) for values in choices.values())
    if count > MAX_COMBINATIONS:
        raise ValueError(
            f"the lists give {count:,} combinations; the limit is {MAX_COMBINATIONS:,}"
        )
    return [_nest(choices, values) for values in itertools.product(*choices.values())]


def leaves(table: Mapping[str, Any], prefix: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value and all(isinstance(inner, str) for inner in value):
            yield from leaves(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def columns(table: Mapping[str, Any]) -> Settings:
    """A table as flat columns of numbers and text.

    Examples
    --------
    >>> columns({"snr_db": 0, "desired": {"pilots": [1, 0]}})
    {'snr_db': 0, 'desired.pilots': '(1, 0)'}
    """
    return {".".join(path): _cell(value) for path, value in leaves(table)}


def plain(value: Any) -> Any:
    """A value in the types of JSON, for the record."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if is_list(value) else _cell(value)


def varying(rows: Collection[Settings]) -> list[str]:
    """The columns that take more than one value."""
    return [name for name in names(rows) if len({row.get(name) for row in rows}) > 1]


def names(rows: Collection[Settings]) -> list[str]:
    """Every column that any row has, in order of appearance."""
    return list(dict.fromkeys(name for row in rows for name in row))


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _choices(path: KeyPath, value: Any) -> Collection[Any]:
    if not is_list(value) or (path[-1] in _LIST_VALUED and _is_one_list(path[-1], value)):
        return [value]
    if not len(value):
        raise ValueError(f"{'.'.join(path)} is an empty list, which leaves nothing to run")
    return value


def _is_one_list(key: str, items: Collection[Any]) -> bool:
    """Whether these are the items of one value, for a key whose value is itself a list."""
    if key == "constellation":
        return all(_is_point(item) for item in items)
    return not any(is_list(item) for item in items)


def _is_point(item: Any) -> bool:
    try:
        complex(item.replace(" ", "") if isinstance(item, str) else item)
    except (TypeError, ValueError):
        return False
    return not is_list(item)


def _nest(paths: Collection[KeyPath], values: Collection[Any]) -> Settings:
    table: Settings = {}
    for (*parents, key), value in zip(paths, values, strict=True):
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[key] = value.item() if isinstance(value, np.generic) else value
    return table


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    items = getattr(value, "points", value)  # a constellation is shown as its points, if it has any
    if is_list(value) or (is_list(items) and len(items)):
        return f"({', '.join(str(_cell(item)) for item in items)})"
    return getattr(value, "__name__", None) or str(value)
