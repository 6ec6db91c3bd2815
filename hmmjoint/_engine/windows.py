"""Cut a batch into tasks, and a long frame into overlapping windows that fill the vector lanes.

How a frame is cut never depends on the other frames or on the number of workers.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.memory import dense
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

Array = NDArray[Any]
_SYMBOLS_PER_TASK = 2**16
_SHORTEST_CUT_FRAME = 2**15
_MEMORY_SPANS = 16  # an overlap of this many times the fading's memory leaves a correlation of 1e-7
_PILOT_CYCLES = 8  # more, since fading forgets a channel sooner than decisions forget its sign
_WINDOW_MULTIPLE = 64  # whole vectors, on two cores
_UNUSED: dict[tuple[int, type], Array] = {
    (ndim, kind): np.empty((0,) * ndim, kind) for ndim in (2, 3) for kind in (bool, float, complex)
}


class Windows(NamedTuple):
    """The same window of several frames, or `repeats` like windows in a row of one frame.

    Outputs come from `core` symbols of each; `lead` and `trail` more only warm the filters up.
    """

    frames: slice
    start: int  # of the first core
    core: int
    lead: int = 0
    trail: int = 0
    repeats: int = 1

    def cut(self, array: Array, low: int, high: int, stride: int) -> Array:
        """A view of columns `low` to `high` of each window, with windows as the first axis."""
        if self.repeats == 1:
            return array[self.frames, low:high]
        row = array[self.frames.start, low:]
        shape = (self.repeats, high - low, *row.shape[1:])
        return np.lib.stride_tricks.as_strided(row, shape, (stride * row.strides[0], *row.strides))


class TaskArrays:
    """One task's parts of the inputs and outputs, as contiguous arrays."""

    def __init__(self, task: Windows) -> None:
        self.task, self.begin, self.end = task, task.start, task.start + task.core
        self.low, self.high = self.begin - task.lead, self.end + task.trail
        self._copies: list[tuple[Array, Array]] = []

    def _view(self, array: Array, a: int, b: int, user: User | None) -> Array:
        """Symbols a to b of each window, or the bits that `user` sends in them."""
        column = user.bits_in if user else int
        return self.task.cut(array, column(a), column(b), column(self.end) - column(self.begin))

    def given(self, array: Array | None, dtype: type, user: User | None = None) -> Array:
        if array is None:
            return _UNUSED[2, dtype]
        return dense(self._view(array, self.low, self.high, user), dtype)

    def wanted(self, array: Array | None, ndim: int, user: User | None = None) -> Array:
        if array is None:
            return _UNUSED[ndim, complex if ndim == 3 else float]
        target = self._view(array, self.begin, self.end, user)
        if target.flags.c_contiguous:
            return target
        self._copies.append((target, np.zeros(target.shape, target.dtype)))
        return self._copies[-1][1]

    def copy_back(self) -> None:
        for target, filled in self._copies:
            target[...] = filled


class Margins(NamedTuple):
    head: int  # where like windows can start
    overlap: int  # how far they must overlap for the filters to forget
    period: int  # of the pilots


def margins(link: Link, memory: float) -> Margins:
    overlap = math.ceil(_MEMORY_SPANS * memory) + _PILOT_CYCLES * link.period
    return Margins(overlap + max(len(user.preamble) for user in link.users), overlap, link.period)


def windows_per_frame(margins: Margins, n_symbols: int) -> int:
    """1 if the frame is short, or not many times longer than the fading's memory."""
    head, overlap, period = margins
    share = (n_symbols - head - overlap) / _WINDOW_MULTIPLE
    if n_symbols < _SHORTEST_CUT_FRAME or share < max(overlap / 2, 16 * period):
        return 1
    return _WINDOW_MULTIPLE * max(1, round(share / max(8 * overlap, 64 * period, 2048)))


def plan(
    margins: Margins, n_frames: int, n_symbols: int, count: int, lanes: int, workers: int
) -> list[Windows]:
    """Independent tasks whose cores cover every symbol once, with `count` like windows a frame."""
    share = -(-n_frames // (workers * lanes)) * lanes

    def across_frames(start: int, core: int, lead: int = 0, trail: int = 0) -> list[Windows]:
        chunk = lanes * max(1, min(_SYMBOLS_PER_TASK // core, share) // lanes)
        frames = (slice(i, min(i + chunk, n_frames)) for i in range(0, n_frames, chunk))
        return [Windows(part, start, core, lead, trail) for part in frames]

    if count == 1:
        return across_frames(0, n_symbols)
    head, overlap, period = margins
    # A whole number of periods, so that every window has the same pilots.
    core = (n_symbols - head - overlap) // (count * period) * period
    tail = head + count * core
    middle = [
        Windows(slice(frame, frame + 1), head + i * core, core, overlap, overlap, lanes)
        for frame in range(n_frames)
        for i in range(0, count, lanes)
    ]
    return (
        middle + across_frames(0, head, 0, overlap) + across_frames(tail, n_symbols - tail, overlap)
    )
