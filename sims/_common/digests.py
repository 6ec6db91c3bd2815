"""Digests of text, files and installed packages."""

import hashlib
import importlib.util
import sys
from collections.abc import Collection
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any


def package_digest(package: str, leave_out: Collection[str] = ()) -> str:
    """A digest of an installed package's Python files and the sizes of its compiled ones."""
    spec = None if package in sys.stdlib_module_names else importlib.util.find_spec(package)
    if spec is None:
        return ""
    folders = spec.submodule_search_locations
    files = [
        file
        for folder in folders or ()
        for file in sorted(Path(folder).rglob("*.*"))
        if file.relative_to(folder).parts[0] not in leave_out
    ]
    digest = hashlib.sha256()
    for file in files if folders else [Path(spec.origin or "")]:
        if file.suffix == ".py":
            digest.update(file.read_bytes())
        elif file.name.endswith(tuple(EXTENSION_SUFFIXES)):
            digest.update(str(file.stat().st_size).encode())
    return digest.hexdigest()


def file_digest(path: Path) -> str:
    """A digest of a file, or of every file under a folder."""
    if path.is_dir():
        entries = [(entry.name, file_digest(entry)) for entry in sorted(path.iterdir())]
        return text_digest(entries)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_digest(value: Any) -> str:
    """A digest of a value whose repr says all there is to say."""
    return hash_bytes(repr(value).encode()).hex()


def hash_bytes(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()
