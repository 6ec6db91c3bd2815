"""Read symbol-rate samples from the files that radios and other tools write."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks
from hmmjoint._model.link import MAX_ANTENNAS
from hmmjoint._recording import arrays, axes, streams
from hmmjoint._recording.common import UnusableRecording

_ARRAY_READERS = {".npy": arrays.read_npy, ".npz": arrays.read_npz, ".mat": arrays.read_mat}
_SIGMF = (".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf-collection")
_RAW = (".cf32", ".fc32", ".32fc", ".c64", ".cfile", ".complex", ".iq", ".raw", ".bin", ".dat")
_STREAM_READERS = dict.fromkeys(_SIGMF, streams.read_sigmf) | dict.fromkeys(_RAW, streams.read_raw)


def load_recording(
    path: str | os.PathLike[str],
    antennas: int | None = None,
    *,
    frame_length: int | None = None,
    offset: int = 0,
    carrier_offset: float = 0.0,
    n_frames: int | None = None,
    variable: str | None = None,
) -> NDArray[np.complex128]:
    """Read synchronised samples, one for each symbol, as a receiver takes them.

    Parameters
    ----------
    path : path
        .npy, .npz, MATLAB .mat, SigMF, or raw complex64 with the antennas interleaved (.cf32,
        .cfile, .iq and the like). Nothing is ever unpickled.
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

    Returns
    -------
    ndarray of complex, (symbols, antennas) or (frames, symbols, antennas)
    """
    antennas = _count("antennas", antennas, MAX_ANTENNAS)
    frame_length, n_frames = _count("frame_length", frame_length), _count("n_frames", n_frames)
    offset = _checks.whole_number("offset", offset, 0)
    carrier_offset = _checks.real_number("carrier_offset", carrier_offset, -0.5, 0.5)
    try:
        stored = _read(Path(path), antennas, frame_length, variable)
        with np.errstate(invalid="ignore"):  # a signalling NaN, which is reported below
            samples = np.ascontiguousarray(stored, np.complex128)
            if carrier_offset:
                time = np.arange(samples.shape[-2])[:, None]
                samples = samples * np.exp(-2j * np.pi * carrier_offset * time)
        received = axes.cut_frames(samples, frame_length, offset, n_frames)
        _check_values(axes.cut_frames(stored, frame_length, offset, n_frames))
    except UnusableRecording as error:
        raise ValueError(f"{path}: {error}") from error.__cause__
    return received


def _count(name: str, value: int | None, high: int = _checks.MAX_SAMPLES) -> int | None:
    return None if value is None else _checks.whole_number(name, value, 1, high)


def _read(
    path: Path, antennas: int | None, frame_length: int | None, variable: str | None
) -> NDArray[Any]:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if not path.is_file():
        raise UnusableRecording("it is not a regular file")
    if size == 0:
        raise UnusableRecording("it is empty")
    if suffix in _ARRAY_READERS:
        return axes.order_axes(_ARRAY_READERS[suffix](path, variable), antennas, frame_length)
    if suffix not in _STREAM_READERS:
        known = " ".join(_ARRAY_READERS | _STREAM_READERS)
        raise UnusableRecording(f"its name ends in none of the known formats: {known}")
    if variable is not None:
        raise UnusableRecording("only .npz and .mat files have variables")
    return _STREAM_READERS[suffix](path, antennas)


def _check_values(samples: NDArray[Any]) -> None:
    if bad := samples.size - np.count_nonzero(np.isfinite(samples)):
        raise UnusableRecording(
            f"{bad:,} of its samples are NaN or infinite. Is it in another number format?"
            " Save a missing sample as 0"
        )
    if not samples.any():
        raise UnusableRecording("it is empty of signal: every sample is 0")
    if not samples.imag.any():
        raise UnusableRecording("it is real-valued: every imaginary part is 0")
