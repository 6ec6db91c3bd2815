"""A program that copies the arrays of a MATLAB v5 file to an .npz file on its standard output.

Damage in such a file can crash SciPy's reader, so it runs apart from the caller. Its arguments are
the path and the most entries that an array may have. It imports nothing of hmmjoint, to start fast.
"""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np


def _arrays(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if not isinstance(value, np.ndarray) or name.startswith("__"):
            continue
        if value.dtype.names and value.size == 1:
            struct = dict(zip(value.dtype.names, value.item(), strict=True))
            yield from _arrays(struct, f"{prefix}{name}.")
        else:
            yield prefix + name, np.empty(value.shape, object) if value.dtype.hasobject else value


def _convert(path: str, most_entries: int) -> None:
    from zipfile import ZipFile

    from scipy.io import loadmat, whosmat

    with suppress(TypeError):  # whosmat can't list a string, datetime or table
        for name, shape, kind in whosmat(path, appendmat=False):
            if kind != "sparse" and math.prod(shape) > most_entries:
                raise ValueError(f"{name} is too large: the limit is {most_entries:,} samples")
    with ZipFile(sys.stdout.buffer, "w") as archive:
        for name, array in _arrays(loadmat(path, appendmat=False)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(array))


if __name__ == "__main__":
    _convert(sys.argv[1], int(sys.argv[2]))
