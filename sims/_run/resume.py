"""Deciding which stored counts a run may reuse, by computing some of them again.

Digests can't see everything that a receiver depends on. So each row's worst stored block is run
again. If any disagrees, that receiver moves on to the next version of its keys, and is checked
against whatever is stored there. Nothing is deleted, so undoing a change brings its counts back.
"""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sims._common.text import listed, notify
from sims._data.metrics import Scores
from sims._data.plan import Cell, Plan
from sims._data.store import Store
from sims._run.schedule import Job, Pool

_ROUNDING = 1e-4  # what another processor may change in a frame's score


class _StoredRow(NamedTuple):
    """What is stored for one row."""

    job: Job  # computes its worst block again
    scores: Scores  # of that block
    frames: int


def resumed(plan: Plan, store: Store, pool: Pool) -> Plan:
    """The plan, with keys under which all that is stored is what its receivers still give."""
    cells = plan.points[0].cells
    versions: dict[int, int] = {}
    reused: dict[int, list[_StoredRow]] = {}
    for version in itertools.count():
        stored = {r: _stored(plan, store, r, version) for r in range(len(cells)) if r not in reused}
        if not stored:
            break
        futures = {r: [pool.submit(row.job) for row in rows] for r, rows in stored.items()}
        for r, rows in stored.items():
            again = [future.result()[0].scores for future in futures[r]]
            if all(map(_agree, again, (row.scores for row in rows))):
                versions[r], reused[r] = version, rows
    if store.has_results:
        _announce(plan, versions, reused)
    points = [
        replace(point, cells=[_versioned(c, versions[r]) for r, c in enumerate(point.cells)])
        for point in plan.points
    ]
    return replace(plan, points=points)


def _versioned(cell: Cell, version: int) -> Cell:
    return replace(cell, key=f"{cell.key}-{version}")


def _stored(plan: Plan, store: Store, receiver: int, version: int) -> list[_StoredRow]:
    rows = []
    for index, point in enumerate(plan.points):
        key = _versioned(point.cells[receiver], version).key
        if worst := max(store.blocks(key, point.sizes.record), key=_badness, default=None):
            block, scores = worst
            end = block * point.sizes.block_frames + len(scores)
            job = Job(index, block, {receiver: block + 1}, max_frames=end)
            rows.append(_StoredRow(job, scores, store.frames(key, point.sizes.record)))
    return rows


def _badness(stored: tuple[int, Scores]) -> tuple[float, float]:
    """A change that touches only rare frames is likeliest to show where the errors are."""
    _, scores = stored
    return np.nansum(scores["bit_errors"]), np.nansum(scores["log_loss"])


def _agree(new: Scores, old: Scores) -> bool:
    return np.array_equal(new["bit_errors"], old["bit_errors"], equal_nan=True) and all(
        np.allclose(new[name], old[name], rtol=_ROUNDING, atol=0, equal_nan=True)
        for name in old.dtype.names or ()
    )


def _announce(plan: Plan, versions: dict[int, int], reused: dict[int, list[_StoredRow]]) -> None:
    cells = plan.points[0].cells

    def names(receivers: Iterable[int]) -> str:
        return listed(cells[r].label for r in sorted(receivers))

    if rows := [row for of_receiver in reused.values() for row in of_receiver]:
        notify(
            f"Reusing {sum(row.frames for row in rows):,} stored frames of"
            f" {names(r for r in reused if reused[r])}, in {len(rows):,} of"
            f" {len(cells) * len(plan.points):,} rows. A block of each, run again, agreed."
        )
    fresh = {r for r in reused if not reused[r]}
    if changed := {r for r in fresh if versions[r]}:
        notify(f"Starting {names(changed)} afresh: a stored block, run again, gave other scores.")
    if new := fresh - changed:
        notify(f"Starting {names(new)} afresh: the code, options, files or links are new.")
