"""From an array as it was saved to `received[..., symbol, antenna]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._recording.common import UnusableRecording, check_size

_FEW = 8  # an axis this short is taken for antennas sooner than for a frame's symbols


def order_axes(array: NDArray[Any], antennas: int | None, frame_length: int | None) -> NDArray[Any]:
    """The array as (symbols, antennas) or (frames, symbols, antennas)."""
    shape = array.shape
    if array.ndim > 3:
        raise UnusableRecording(
            f"its shape {shape} has more axes than frames, symbols and antennas"
        )
    antennas = antennas or _evident_antennas(shape, frame_length)
    if antennas == 1 and array.ndim < 3 and (array.ndim == 1 or 1 not in shape):
        array = array[..., None]
    if antennas not in array.shape:
        raise UnusableRecording(f"its shape {shape} has no axis for {antennas} antenna(s)")
    is_conventional = array.shape[-1] == antennas
    array = np.moveaxis(array, -1 if is_conventional else array.shape.index(antennas), -1)
    if array.ndim == 2:
        return array
    rows, columns, _ = array.shape
    if frame_length == columns and is_conventional:
        return array
    if frame_length in shape and antennas > 1 and shape.count(antennas) > 1:
        raise UnusableRecording(
            f"in its shape {shape}, it is unclear which axis is the antennas and which the frames:"
            " save it as (frames, symbols, antennas)"
        )
    if frame_length == columns != rows:
        return array
    if frame_length == rows != columns or columns == 1:
        return array.swapaxes(0, 1)
    if rows == 1 or (is_conventional and columns > _FEW):
        return array
    raise UnusableRecording(
        f"with {antennas} antenna(s), it is unclear which axis of its shape {shape} is time:"
        " check the antennas, give the frame length, or save it as (frames, symbols, antennas)"
    )


def _evident_antennas(shape: tuple[int, ...], frame_length: int | None) -> int:
    if len(shape) < 3 and max(shape) == np.prod(shape):
        return 1
    # With time first, either of the other axes may be the frames.
    is_time_first = len(shape) == 3 and shape[0] == frame_length != shape[1]
    if shape[-1] > _FEW or (is_time_first and shape[1] <= _FEW and shape[1:] != (1, 1)):
        raise UnusableRecording(f"its shape is {shape}: say how many antennas there are")
    return shape[-1]


def cut_frames(
    samples: NDArray[Any],
    breaks: list[int],
    frame_length: int | None,
    offset: int,
    n_frames: int | None,
) -> NDArray[Any]:
    """Skip `offset` symbols of each stored frame or unbroken stretch, and cut the latter up."""
    if samples.ndim == 3 and len(samples) == 1 and frame_length is not None:
        samples = samples[0]
    stretches = np.split(samples, breaks, axis=-2)
    stored = max(stretch.shape[-2] for stretch in stretches)
    if offset >= stored:
        raise UnusableRecording(f"the offset, {offset:,}, leaves none of its {stored:,} symbols")
    stretches = [stretch[..., offset:, :] for stretch in stretches]
    if samples.ndim == 3:
        if frame_length not in (None, stored):
            raise UnusableRecording(f"its frames have {stored:,} symbols, not {frame_length:,}")
        frames = stretches[0]
    elif frame_length is not None:
        parts = [_whole_frames(s, frame_length, n_frames is not None) for s in stretches]
        frames = np.concatenate(parts) if breaks else parts[0]
    else:
        frames = _padded(stretches) if breaks else stretches[0]
    held = len(frames) if frames.ndim == 3 else 1
    if n_frames is not None and n_frames > held:
        raise UnusableRecording(f"it holds {held:,} frame(s), not {n_frames:,}")
    return frames[:n_frames] if frames.ndim == 3 else frames


def _whole_frames(stretch: NDArray[Any], length: int, may_drop: bool) -> NDArray[Any]:
    whole, rest = divmod(len(stretch), length)
    if rest and not may_drop:
        raise UnusableRecording(
            f"it ends or breaks off in a truncated frame, after {whole:,} frames of {length:,}"
            f" symbols and {rest:,} more. Check the frame length, offset and antennas, or"
            " give the number of frames to keep (--frames)"
        )
    return stretch[: whole * length].reshape(whole, length, stretch.shape[1])


def _padded(stretches: list[NDArray[Any]]) -> NDArray[Any]:
    """A frame for each stretch. The short ones end in zeros, which count as missing."""
    shape = (len(stretches), *max(stretch.shape for stretch in stretches))
    check_size(shape)
    frames = np.zeros(shape, stretches[0].dtype)
    for frame, stretch in zip(frames, stretches, strict=True):
        frame[: len(stretch)] = stretch
    return frames
