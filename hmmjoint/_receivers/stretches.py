"""Cut a rival's work into pieces: some frames at a time, and overlapping stretches of long ones."""

from collections.abc import Callable
from typing import NamedTuple

from hmmjoint._engine.threads import in_chunks

_SAMPLES_AT_ONCE = 2**15
_FRAME_MULTIPLE = 8  # fills the lanes


class Piece(NamedTuple):
    """The `symbols` of some `frames`, of which those in `core` give outputs."""

    frames: slice
    symbols: slice
    core: slice

    @property
    def inner(self) -> slice:
        """The core, counted from the piece's first symbol."""
        return slice(self.core.start - self.symbols.start, self.core.stop - self.symbols.start)


def frames_at_once(shape: tuple[int, ...]) -> int:
    """Of an array of `shape` (frames, symbols, antennas)."""
    return _FRAME_MULTIPLE * max(1, _SAMPLES_AT_ONCE // (shape[1] * shape[2] * _FRAME_MULTIPLE))


def in_pieces(
    task: Callable[[Piece], None],
    shape: tuple[int, ...],
    workers: int | None,
    length: int,
    margin: int,
    period: int = 1,
) -> None:
    """Call `task` on pieces whose cores cover an array of `shape` (frames, symbols, antennas).

    A frame of over `length` symbols is cut into stretches of that length, whose cores have at least
    `margin` symbols on each side. They start a multiple of `period` apart if that fits.
    """
    n_frames, n_symbols, antennas = shape
    length = min(length, n_symbols)
    hop = length if length == n_symbols else length - 2 * margin
    hop = hop // period * period if hop < length and period <= hop else hop
    starts = [*range(0, n_symbols - length, hop), n_symbols - length]
    edges = [0, *(start + margin for start in starts[1:]), n_symbols]
    chunk = frames_at_once((n_frames, length, antennas))

    def work(index: slice) -> None:
        group, i = divmod(index.start, len(starts))
        frames = slice(group * chunk, min((group + 1) * chunk, n_frames))
        task(Piece(frames, slice(starts[i], starts[i] + length), slice(edges[i], edges[i + 1])))

    in_chunks(work, -(-n_frames // chunk) * len(starts), 1, workers)
