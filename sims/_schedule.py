"""Which blocks to compute next. This decides how long a run takes, never what it counts."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sims._plan import Cell, Plan
from sims._store import Outcome, Store
from sims._track import Track, tracks_of

_JOB_SECONDS = 0.3  # long beside a round trip to a worker, short enough to lose
_GROWTH = 4  # run ahead to at most this many times the blocks counted so far
_TRUST = 0.7  # early forecasts run high, so go only this part of the way to one


class Job(NamedTuple):
    point: int
    start: int  # the first block
    ends: dict[int, int]  # for each receiver that takes part, the block that it stops before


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
class _Lane:
    """How far the work on one cell has been handed out."""

    receiver: int
    track: Track
    issued: int
    seconds_per_block: float = math.inf

    @property
    def horizon(self) -> int:
        """The block up to which work is unlikely to be wasted."""
        track = self.track
        if track.finished:
            return 0
        remaining = math.ceil(track.frames_needed / track.point.layout.block_frames) - track.blocks
        ahead = min(math.ceil(_TRUST * remaining), (_GROWTH - 1) * track.blocks)
        return track.blocks + max(ahead, 1)


class Schedule:
    """Hands out jobs to the points in turn, so that a run cut short has results for all."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._points, self._store = plan.points, store
        self.tracks = [tracks_of(point, plan.stop, store) for point in plan.points]
        self._lanes = [_lanes_of(tracks) for tracks in self.tracks]
        self._turns = deque(range(len(plan.points)))

    @property
    def finished(self) -> bool:
        return all(track.finished for point in self._turns for track in self.tracks[point])

    def next_job(self) -> Job | None:
        """A job worth starting now, if there is one."""
        for _ in range(len(self._turns)):
            point = self._turns.popleft()
            if not all(track.finished for track in self.tracks[point]):
                self._turns.append(point)
            if job := self._job_at(point):
                return job
        return None

    def _job_at(self, point: int) -> Job | None:
        """Receivers that are level share a job, so that its frames are drawn once."""
        waiting = [lane for lane in self._lanes[point] if lane.issued < lane.horizon]
        if not waiting:
            return None
        start = min(lane.issued for lane in waiting)
        level = [lane for lane in waiting if lane.issued == start]
        blocks = max(1, int(_JOB_SECONDS / sum(lane.seconds_per_block for lane in level)))
        end = min([start + blocks, *(lane.issued for lane in waiting if lane.issued > start)])
        for lane in level:
            lane.issued = min(end, lane.horizon)
        if point % 2:  # so that two workers compile different kernels first, and share them on disk
            level.reverse()
        return Job(point, start, {lane.receiver: lane.issued for lane in level})

    def complete(self, job: Job, outcomes: list[Outcome]) -> None:
        self._store.save(self._points[job.point].cells, outcomes)
        for receiver in job.ends:
            lane = self._lanes[job.point][receiver]
            costs = [o.seconds + o.overhead for o in outcomes if o.receiver == receiver]
            lane.seconds_per_block = fmean(costs)
            lane.track.advance()
        for lane in self._lanes[job.point]:
            lane.issued = max(lane.issued, lane.track.blocks)

    def progress(self) -> Progress:
        lanes = [lane for lanes in self._lanes for lane in lanes]
        running = [lane for lane in lanes if not lane.track.finished]
        timed = [lane.seconds_per_block for lane in lanes if lane.seconds_per_block < math.inf]
        typical = fmean(timed) if timed else math.nan
        return Progress(
            finished=len(lanes) - len(running),
            cells=len(lanes),
            symbols=sum(lane.track.frames * lane.track.point.layout.n_symbols for lane in lanes),
            seconds_left=sum(_seconds_left(lane, typical) for lane in running),
        )


def _lanes_of(tracks: list[Track]) -> list[_Lane]:
    cells = [(cell, track) for track in tracks for cell in track.cells]
    return [
        _Lane(receiver, track, issued=_stored_blocks(track, cell))
        for receiver, (cell, track) in enumerate(cells)
    ]


def _stored_blocks(track: Track, cell: Cell) -> int:
    """A cell that stops together with others may have been stored further than is counted."""
    return track.blocks + (
        0 if track.finished else sum(1 for _ in track.stored(cell, track.blocks))
    )


def _seconds_left(lane: _Lane, typical: float) -> float:
    track = lane.track
    blocks = (track.frames_needed - track.frames) / track.point.layout.block_frames
    return blocks * (lane.seconds_per_block if lane.seconds_per_block < math.inf else typical)
