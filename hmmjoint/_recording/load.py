"""Read symbol-rate samples from the files that radios and other tools write."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hmmjoint import _checks
from hmmjoint._model.link import MAX_ANTENNAS
from hmmjoint._recording import arrays, axes, raw, sigmf_files
from hmmjoint._recording.common import UnusableRecording

_ARRAY_READERS = {".npy": arrays.read_npy, ".npz": arrays.read_npz, ".mat": arrays.read_mat}


def load_recording(
    path: str | os.PathLike[str],
    antennas: int | None = None,
    *,
    frame_length: int | None = None,
    offset: int = 0,
    carrier_offset: float = 0.0,
    n_frames: int | None = None,
    variable: str | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray[np.complex128]:
    """Read synchronised samples, one for each symbol, as a receiver takes them.

    Parameters
    ----------
    path : path
        .npy, .npz, MATLAB .mat, SigMF, or raw samples with the antennas interleaved (.cf32, .cs16,
        .dat and the like). Nothing is ever unpickled.
    antennas : int
        By default SigMF's channel count, an array's last axis if that is short, or else one.
    frame_length : int
        Cut a stream into frames of so many symbols. In an array of frames it marks the time axis.
    offset : int
        Symbols to skip before the first frame or pilot; in an array of frames, in each frame.
    carrier_offset : float
        The frequency error to remove, in cycles per symbol.
    n_frames : int
        Keep so many frames. Without it, a stream that ends inside a frame is an error.
    variable : str
        Which array of a .npz or .mat file, such as "rx" or "capture.samples".
    dtype : str or dtype
        The numbers of a raw file, such as "int16" or "complex128", whatever its name ends in. By
        default the suffix tells, or else they are complex64.

    Returns
    -------
    ndarray of complex, (symbols, antennas) or (frames, symbols, antennas)
        A gap or a retune between SigMF captures starts a new frame. Short frames end in zeros.
    """
    antennas = _count("antennas", antennas, MAX_ANTENNAS)
    frame_length, n_frames = _count("frame_length", frame_length), _count("n_frames", n_frames)
    offset = _checks.whole_number("offset", offset, 0)
    carrier_offset = _checks.real_number("carrier_offset", carrier_offset, -0.5, 0.5)
    part = None if dtype is None else raw.part_type(dtype)
    try:
        stored, breaks = _read(Path(path), antennas, frame_length, variable, part)
        with np.errstate(invalid="ignore"):  # a signalling NaN, which is reported below
            samples = np.ascontiguousarray(stored, np.complex128)
            if carrier_offset:
                time = np.arange(samples.shape[-2])[:, None]
                samples = samples * np.exp(-2j * np.pi * carrier_offset * time)
        received = axes.cut_frames(samples, breaks, frame_length, offset, n_frames)
        # As they were stored, since removing an offset would make real samples complex.
        _check_values(axes.cut_frames(stored, breaks, frame_length, offset, n_frames))
    except UnusableRecording as error:
        raise ValueError(f"{path}: {error}") from error.__cause__
    return received


def _count(name: str, value: int | None, high: int = _checks.MAX_SAMPLES) -> int | None:
    return None if value is None else _checks.whole_number(name, value, 1, high)


def _read(
    path: Path,
    antennas: int | None,
    frame_length: int | None,
    variable: str | None,
    part: np.dtype[Any] | None,
) -> tuple[NDArray[Any], list[int]]:
    """The samples, and the symbols at which the file says that they break off."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    is_sigmf = path.name.lower().endswith(sigmf_files.SUFFIXES)
    if not path.is_file():
        raise UnusableRecording("it is not a regular file")
    if size == 0:
        raise UnusableRecording("it is empty")
    if part is not None and (is_sigmf or suffix in _ARRAY_READERS):
        raise UnusableRecording("it says what its numbers are: only a raw file takes a dtype")
    if suffix in _ARRAY_READERS:
        return axes.order_axes(_ARRAY_READERS[suffix](path, variable), antennas, frame_length), []
    if variable is not None:
        raise UnusableRecording("only .npz and .mat files have variables")
    if is_sigmf:
        return sigmf_files.read_sigmf(path, antennas)
    if part is None and suffix not in raw.SUFFIXES:
        known = " ".join([*_ARRAY_READERS, *sigmf_files.SUFFIXES, *raw.SUFFIXES])
        raise UnusableRecording(
            f"its name ends in none of the known formats: {known}. For raw samples, give the dtype"
        )
    return raw.read_raw(path, antennas or 1, part), []


def _check_values(samples: NDArray[Any]) -> None:
    if bad := samples.size - np.count_nonzero(np.isfinite(samples)):
        raise UnusableRecording(
            f"{bad:,} of its samples are NaN or infinite. Is it in another dtype?"
            " Save a missing sample as 0"
        )
    if not samples.any():
        raise UnusableRecording("it is empty of signal: every sample is 0")
    if not samples.imag.any():
        raise UnusableRecording("it is real-valued: every imaginary part is 0")
    if not samples.real.any():
        raise UnusableRecording("every real part is 0. Is it in another dtype?")
