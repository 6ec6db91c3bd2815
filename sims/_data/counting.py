"""Counting stored blocks in order, up to the first prefix that meets the stopping rule.

Blocks finish in any order and some are computed in vain. What is counted depends on neither, so
it is the same for any workers and after any interruption.
"""

from collections.abc import Iterator

from sims._data.metrics import Scores, Tally
from sims._data.plan import Cell, Point
from sims._data.stop import Stop
from sims._data.store import Store


class Accumulator:
    """Cells of one point that stop at the same block: one, or with `together`, all."""

    def __init__(self, point: Point, cells: list[Cell], stop: Stop, store: Store) -> None:
        self.point, self.cells = point, cells
        self._stop, self._store = stop, store
        self.tallies = [Tally(point.sizes) for _ in cells]
        self.blocks = 0
        self.frames_needed: float = stop.max_frames  # a forecast, until it is finished
        self.limits: list[str] = []  # the limit that each cell has reached, once all have
        self.advance()

    @property
    def frames(self) -> int:
        return self.tallies[0].frames

    @property
    def finished(self) -> bool:
        return bool(self.limits)

    def advance(self) -> None:
        """Count the blocks that have been stored since the last call."""
        streams = zip(*(self.stored(cell, self.blocks) for cell in self.cells), strict=False)
        while not self.finished and (block := next(streams, None)):
            for tally, scores in zip(self.tallies, block, strict=True):
                tally.add(scores)
            self.blocks += 1
            self._apply_rule()

    def stored(self, cell: Cell, start: int) -> Iterator[Scores]:
        """A cell's unbroken run of complete blocks, cut at `max_frames`."""
        sizes = self.point.sizes
        blocks = self._store.blocks(cell.key, sizes.record, start)
        for expected, (block, scores) in enumerate(blocks, start):
            wanted = frames_in_block(block, sizes.block_frames, self._stop.max_frames)
            if block != expected or not 0 < wanted <= len(scores):
                return
            yield scores[:wanted]

    def _apply_rule(self) -> None:
        needs = [self._stop.frames_needed(tally) for tally in self.tallies]
        self.frames_needed = max(min(need.values()) for need in needs)
        if self.frames_needed <= self.frames:
            self.limits = [min(need, key=need.__getitem__) for need in needs]


def accumulators_of(point: Point, stop: Stop, store: Store) -> list[Accumulator]:
    groups = [point.cells] if stop.together else [[cell] for cell in point.cells]
    return [Accumulator(point, cells, stop, store) for cells in groups]


def frames_in_block(block: int, block_frames: int, max_frames: int) -> int:
    return min(block_frames, max_frames - block * block_frames)
