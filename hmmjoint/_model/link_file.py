"""A link's table as a TOML file."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hmmjoint._model.link_table import KEYS

MAX_LINK_BYTES = 2**20


def read_table(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of `Link.from_dict`, from the top of a file or from its [link] table."""
    with Path(path).open("rb") as file:
        raw = file.read(MAX_LINK_BYTES + 1)
    if len(raw) > MAX_LINK_BYTES:
        raise ValueError(f"{path}: a link file may have at most {MAX_LINK_BYTES:,} bytes")
    try:
        document = tomllib.loads(raw.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: it is not TOML in UTF-8: {error}") from None
    table = document.get("link", document)
    if table is not document and (strays := [key for key in document if key in KEYS]):
        raise ValueError(f"{path}: {', '.join(strays)} must be inside [link] with the other keys")
    if not isinstance(table, dict) or not table:
        raise ValueError(f"{path}: it holds no link")
    return table


def as_toml(table: Mapping[str, Any], comments: Mapping[str, str] | None = None) -> str:
    """The text of a link's table. `comments` go beside the values that their dotted keys name."""
    return "".join(f"{line}\n" for line in _lines(table, "", comments or {}))


def _lines(table: Mapping[str, Any], prefix: str, comments: Mapping[str, str]) -> Iterator[str]:
    inner = {key: value for key, value in table.items() if isinstance(value, Mapping)}
    if prefix and len(inner) < len(table):
        yield f"\n[{prefix[:-1]}]"
    for key, value in table.items():
        if key not in inner:
            text = repr(value) if isinstance(value, float) else json.dumps(value)  # JSON lacks inf
            comment = comments.get(prefix + key)
            yield f"{key} = {text}  # {comment}" if comment else f"{key} = {text}"
    for key, value in inner.items():
        yield from _lines(value, f"{prefix}{key}.", comments)
