"""Which blocks to compute next. This decides how long a run takes, never what it counts."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sims._data.counting import Accumulator, accumulators_of
from sims._data.plan import Cell, Plan
from sims._data.store import Outcome, Store

_JOB_SECONDS = 0.3  # long beside a round trip to a worker, short enough to lose
_GROWTH = 4  # run ahead to at most this many times the blocks counted so far
_TRUST = 0.7  # early forecasts run high, so go only this part of the way to one


class Job(NamedTuple):
    point: int
    start: int  # the first block
    ends: dict[int, int]  # for each receiver that takes part, the block that it stops before
    max_frames: int  # of the point in all, which may cut the last block short


class Pool(NamedTuple):
    """Somewhere to run jobs."""

    submit: Callable[[Job], "Future[list[Outcome]]"]
    cores: Callable[[], int]
    jobs_per_core: int = 2  # one to run and one waiting, so that a worker never idles


class Progress(NamedTuple):
    finished: int
    cells: int
    symbols: int
    seconds_left: float  # on one core; NaN until something has been timed


@dataclass
class _Backlog:
    """How far the work on one cell has been handed out."""

    receiver: int
    accumulator: Accumulator
    issued: int
    seconds_per_block: float = math.inf

    @property
    def horizon(self) -> int:
        """The block up to which work is unlikely to be wasted."""
        counted = self.accumulator.blocks
        if self.accumulator.finished:
            return 0
        remaining = math.ceil(self.blocks_left)
        return counted + max(min(math.ceil(_TRUST * remaining), (_GROWTH - 1) * counted), 1)

    @property
    def is_timed(self) -> bool:
        return self.seconds_per_block < math.inf

    @property
    def symbols_counted(self) -> int:
        return self.accumulator.frames * self.accumulator.point.sizes.n_symbols

    @property
    def blocks_left(self) -> float:
        """A forecast."""
        frames = self.accumulator.frames_needed - self.accumulator.frames
        return frames / self.accumulator.point.sizes.block_frames


class Schedule:
    """Hands out jobs to the points in turn, so that a run cut short has results for all."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._points, self._max_frames, self._store = plan.points, plan.stop.max_frames, store
        self.accumulators = [accumulators_of(point, plan.stop, store) for point in plan.points]
        self._backlogs = [_backlogs_of(accumulators) for accumulators in self.accumulators]
        self._turns = deque(range(len(plan.points)))

    @property
    def finished(self) -> bool:
        return all(map(self._is_finished, self._turns))

    def _is_finished(self, point: int) -> bool:
        return all(accumulator.finished for accumulator in self.accumulators[point])

    def next_job(self) -> Job | None:
        """A job worth starting now, if there is one."""
        for _ in range(len(self._turns)):
            point = self._turns.popleft()
            if not self._is_finished(point):
                self._turns.append(point)
            if job := self._job_at(point):
                return job
        return None

    def _job_at(self, point: int) -> Job | None:
        """Receivers that are level share a job, so that its frames are drawn once."""
        waiting = [backlog for backlog in self._backlogs[point] if backlog.issued < backlog.horizon]
        if not waiting:
            return None
        start = min(backlog.issued for backlog in waiting)
        level = [backlog for backlog in waiting if backlog.issued == start]
        blocks = max(1, int(_JOB_SECONDS / sum(backlog.seconds_per_block for backlog in level)))
        ahead = (backlog.issued for backlog in waiting if backlog.issued > start)
        end = min([start + blocks, *ahead])
        for backlog in level:
            backlog.issued = min(end, backlog.horizon)
        if point % 2:  # so that two workers compile different kernels first, and share them on disk
            level.reverse()
        ends = {backlog.receiver: backlog.issued for backlog in level}
        return Job(point, start, ends, self._max_frames)

    def complete(self, job: Job, outcomes: list[Outcome]) -> None:
        self._store.save(self._points[job.point].cells, outcomes)
        for receiver in job.ends:
            backlog = self._backlogs[job.point][receiver]
            costs = [o.seconds + o.overhead for o in outcomes if o.receiver == receiver]
            backlog.seconds_per_block = fmean(costs)
            backlog.accumulator.advance()
        for backlog in self._backlogs[job.point]:
            backlog.issued = max(backlog.issued, backlog.accumulator.blocks)

    def progress(self) -> Progress:
        backlogs = [backlog for backlogs in self._backlogs for backlog in backlogs]
        running = [backlog for backlog in backlogs if not backlog.accumulator.finished]
        timed = [backlog.seconds_per_block for backlog in backlogs if backlog.is_timed]
        typical = fmean(timed) if timed else math.nan
        return Progress(
            finished=len(backlogs) - len(running),
            cells=len(backlogs),
            symbols=sum(backlog.symbols_counted for backlog in backlogs),
            seconds_left=sum(_seconds_left(backlog, typical) for backlog in running),
        )


def _backlogs_of(accumulators: list[Accumulator]) -> list[_Backlog]:
    cells = [(cell, accumulator) for accumulator in accumulators for cell in accumulator.cells]
    return [
        _Backlog(receiver, accumulator, issued=_stored_blocks(accumulator, cell))
        for receiver, (cell, accumulator) in enumerate(cells)
    ]


def _stored_blocks(accumulator: Accumulator, cell: Cell) -> int:
    """A cell that stops together with others may have been stored further than is counted."""
    further = () if accumulator.finished else accumulator.stored(cell, accumulator.blocks)
    return accumulator.blocks + sum(1 for _ in further)


def _seconds_left(backlog: _Backlog, typical: float) -> float:
    return backlog.blocks_left * (backlog.seconds_per_block if backlog.is_timed else typical)
