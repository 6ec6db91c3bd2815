"""The SQLite file of results: each block's scores, and the plan of each run.

It keeps SQLite's default rollback journal, because write-ahead logging does not work on the
network file systems that clusters use.
"""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sims._data.metrics import SCORES, Scores
from sims._data.plan import Cell, Plan

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"sims")
_BUSY_SECONDS = 60
_BLOCKS_PER_READ = 64  # a reader holds up the writer, so no read is left open

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, plan TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS blocks (
    cell TEXT NOT NULL,
    block INTEGER NOT NULL,
    seconds_per_frame REAL NOT NULL,
    scores BLOB NOT NULL,
    PRIMARY KEY (cell, block)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# A block that max_frames cut short gives way to a longer one.
_SAVE = """
INSERT INTO blocks VALUES (?, ?, ?, ?) ON CONFLICT (cell, block) DO UPDATE
SET seconds_per_frame = excluded.seconds_per_frame, scores = excluded.scores
WHERE length(excluded.scores) > length(scores)
"""
_READ = "SELECT block, scores FROM blocks WHERE cell = ? AND block >= ? ORDER BY block LIMIT ?"
_NTH_FASTEST = """
SELECT seconds_per_frame FROM blocks WHERE cell = ? AND block < ? ORDER BY 1 LIMIT 1 OFFSET ?
"""


class Outcome(NamedTuple):
    """What one receiver made of one block."""

    receiver: int
    block: int
    scores: Scores
    seconds: float  # in the receiver
    overhead: float  # seconds of drawing and scoring; not stored


class Store:
    """The results in a folder, or with no folder, in a file that goes when the store does."""

    def __init__(self, folder: Path | None, new_plan: Plan | None = None) -> None:
        """`new_plan` is recorded along with the first scores: a run that fails at once hides
        nothing of the last one."""
        self._new_plan = new_plan
        self._path = folder.absolute() / FILE_NAME if folder else ""
        with self._explained():
            self._db = sqlite3.connect(self._path, _BUSY_SECONDS, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            if self._query("SELECT name FROM sqlite_master"):
                self._check_format()
            if new_plan:
                self._db.executescript(_SCHEMA)

    def _check_format(self) -> None:
        if self._query("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise ValueError(f"{self._path} is another program's database")
        [(version,)] = self._query("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise ValueError(f"{self._path} has format {version}, which needs a newer release")

    def record_plan(self) -> None:
        if self._new_plan:
            with self._explained(), self._db:
                self._db.execute("INSERT INTO runs (plan) VALUES (?)", (self._new_plan.to_json(),))
            self._new_plan = None

    def latest_plan(self) -> Plan:
        started = self._query("SELECT name FROM sqlite_master")
        for (text,) in started and self._query("SELECT plan FROM runs ORDER BY id DESC LIMIT 1"):
            return Plan.from_json(text)
        raise ValueError(f"{self._path} holds no results yet")

    def save(self, cells: Sequence[Cell], outcomes: Iterable[Outcome]) -> None:
        rows = [
            (cells[o.receiver].key, o.block, o.seconds / len(o.scores), o.scores.tobytes())
            for o in outcomes
        ]
        self.record_plan()
        with self._explained(), self._db:
            self._db.executemany(_SAVE, rows)

    def blocks(self, key: str, start: int = 0) -> Iterator[Scores]:
        """A cell's scores from block `start` up to the first block that is missing."""
        while rows := self._query(_READ, key, start, _BLOCKS_PER_READ):
            for block, scores in rows:
                if block != start:
                    return
                yield np.frombuffer(scores, SCORES)
                start += 1

    def seconds_per_frame(self, key: str, blocks: int) -> float:
        """The median over the first blocks, so that a call that compiled does not count."""
        return self._query(_NTH_FASTEST, key, blocks, (blocks - 1) // 2)[0][0]

    def _query(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._db.execute(statement, parameters).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise ValueError(f"cannot use {self._path or 'a temporary file'}: {error}") from error
