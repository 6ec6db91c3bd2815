"""Files of named arrays: NumPy's and MATLAB's."""

import io
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from hmmjoint._recording import matlab_v5
from hmmjoint._recording.common import (
    MAX_RECORDED_SAMPLES,
    UnusableRecording,
    check_size,
    extra,
    parsing,
)

_MOST_LISTED = 20
_HDF5_VERSION = 2  # what matfile_version calls v7.3
_OCTAVE_STARTS = (b"# ", b"Octave-1-", b"\x89HDF", b"\x1f\x8b")  # text, -binary, -hdf5 and -zip


class _Stored(NamedTuple):
    """An array that may not have been read yet."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]

    @property
    def is_signal(self) -> bool:
        return self.dtype.kind == "c" and any(length != 1 for length in self.shape)


def read_npy(path: Path, variable: str | None) -> NDArray[Any]:
    with parsing("a .npy file"):
        return _choose({path.stem: _npy_array(lambda: path.open("rb"))}, variable)


def read_npz(path: Path | IO[bytes], variable: str | None) -> NDArray[Any]:
    with parsing("a .npz file"), zipfile.ZipFile(path) as archive:
        arrays = {
            name.removesuffix(".npy"): _npy_array(partial(archive.open, name))
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        return _choose(arrays, variable)


def read_mat(path: Path, variable: str | None) -> NDArray[Any]:
    from scipy.io import matlab

    with parsing("a MATLAB file"), path.open("rb") as file:
        if file.peek().startswith(_OCTAVE_STARTS):
            raise UnusableRecording("it is in a format of Octave's own: write it with save -v7")
        if matlab.matfile_version(file)[0] == _HDF5_VERSION:
            with extra("h5py").File(path, "r") as root:
                return _choose(dict(_hdf5_arrays(root)), variable)
    return read_npz(_mat_as_npz(path), variable)


def _mat_as_npz(path: Path) -> IO[bytes]:
    program = [sys.executable, "-P", matlab_v5.__file__, str(path), str(MAX_RECORDED_SAMPLES)]
    done = subprocess.run(program, capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        detail = said[-1][:200] if done.returncode == 1 and said else "SciPy's reader crashed"
        raise UnusableRecording(f"it is truncated, damaged or not a MATLAB file ({detail})")
    return io.BytesIO(done.stdout)


def _npy_array(opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> _Stored:
    def read() -> NDArray[Any]:
        with opened() as file:
            return npy.read_array(file, allow_pickle=False)

    with opened() as file:
        is_short = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
        shape, _, dtype = header(file)
    return _Stored(shape, dtype, read)


def _hdf5_arrays(group: Any, prefix: str = "") -> Iterator[tuple[str, _Stored]]:
    """MATLAB stores the axes reversed, a complex number as a pair, and a struct as a group."""
    for name, item in group.items():
        if name.startswith("#") or "MATLAB_sparse" in item.attrs:
            continue
        if isinstance(item, Mapping):
            yield from _hdf5_arrays(item, f"{prefix}{name}.")
        else:
            shape = (0,) if item.attrs.get("MATLAB_empty") else item.shape[::-1]
            dtype = np.dtype(complex) if item.dtype.names == ("real", "imag") else item.dtype
            yield prefix + name, _Stored(shape, dtype, partial(_hdf5_values, item))


def _hdf5_values(dataset: Any) -> NDArray[Any]:
    if dataset.dtype.names is None:
        return dataset[()].T
    return dataset.astype([("real", float), ("imag", float)])[()].view(complex).T


def _choose(arrays: Mapping[str, _Stored], variable: str | None) -> NDArray[Any]:
    """Read the one complex array, or the one that is named."""
    if variable is not None:
        if variable not in arrays:
            raise UnusableRecording(f"it has no variable {variable!r}, only {_listed(arrays)}")
        arrays = {variable: arrays[variable]}
    filled = {name: array for name, array in arrays.items() if 0 not in array.shape}
    signals = {name: array for name, array in filled.items() if array.is_signal}
    if len(signals) > 1:
        raise UnusableRecording(
            f"it holds several complex arrays: {_listed(signals)}. Name one as the variable"
            " (--variable)"
        )
    if not signals:
        raise UnusableRecording(_why_no_signal(filled))
    (signal,) = signals.values()
    check_size(signal.shape)
    return signal.read()


def _why_no_signal(arrays: Mapping[str, _Stored]) -> str:
    if not arrays:
        return "it is empty: it holds no samples"
    if any(array.dtype.hasobject for array in arrays.values()):
        cause = "cells and pickled objects are never opened"
    else:
        cause = "real-valued data won't do, so save I + jQ"
    return f"it holds no array of complex samples, only {_listed(arrays)}: {cause}"


def _listed(arrays: Mapping[str, _Stored]) -> str:
    names = [f"{name!r} {array.dtype.name}{list(array.shape)}" for name, array in arrays.items()]
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more or "nothing"
