"""The SQLite file of results: each block's scores, and the plan of each run.

It keeps SQLite's default rollback journal, because write-ahead logging does not work on the
network file systems that clusters use.
"""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sims._data.metrics import Scores
from sims._data.plan import Cell, Plan

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"sims")
_BUSY_SECONDS = 60
_BLOCKS_PER_READ = 64  # a reader holds up the writer, so no read is left open

_SCHEMA = [
    "CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, plan TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS blocks (
    cell TEXT NOT NULL,
    block INTEGER NOT NULL,
    seconds_per_frame REAL NOT NULL,
    scores BLOB NOT NULL,
    PRIMARY KEY (cell, block)
)""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]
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

    def __init__(self, folder: Path | None, writing: bool = False) -> None:
        """Only `writing` brings an older file up to date; a reader leaves it as it is."""
        self._new_plan: Plan | None = None
        self._path = folder.absolute() / FILE_NAME if folder else ""
        with self._explained():
            self._db = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._version = self._stored_version()
            if writing and self._version < FORMAT_VERSION:
                self._upgrade()

    def _stored_version(self) -> int:
        """0 for an empty file."""
        if not self._query("SELECT name FROM sqlite_master"):
            return 0
        if self._query("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise ValueError(f"{self._path} is another program's database")
        [(version,)] = self._query("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise ValueError(f"{self._path} has format {version}, which needs a newer release")
        return version

    def _upgrade(self) -> None:
        with self._db:
            for statement in ("BEGIN IMMEDIATE", *_SCHEMA):
                self._db.execute(statement)
            self._db.create_function("from_format_1", 1, _from_format_1)
            self._db.execute("UPDATE runs SET plan = from_format_1(plan)")
        self._version = FORMAT_VERSION

    @property
    def has_results(self) -> bool:
        return bool(self._version and self._query("SELECT id FROM runs LIMIT 1"))

    def begin(self, plan: Plan) -> None:
        """It is recorded with the first scores, so a run that fails at once hides nothing."""
        self._new_plan = plan

    def record_plan(self) -> None:
        if self._new_plan:
            with self._explained(), self._db:
                self._db.execute("INSERT INTO runs (plan) VALUES (?)", (self._new_plan.to_json(),))
            self._new_plan = None

    def latest_plan(self) -> Plan:
        if not self.has_results:
            raise ValueError(f"{self._path} holds no results yet")
        [(text,)] = self._query("SELECT plan FROM runs ORDER BY id DESC LIMIT 1")
        return Plan.from_json(_from_format_1(text) if self._version == 1 else text)

    def save(self, cells: Sequence[Cell], outcomes: Iterable[Outcome]) -> None:
        rows = [
            (cells[o.receiver].key, o.block, o.seconds / len(o.scores), o.scores.tobytes())
            for o in outcomes
        ]
        self.record_plan()
        with self._explained(), self._db:
            self._db.executemany(_SAVE, rows)

    def blocks(self, key: str, record: DTypeLike, start: int = 0) -> Iterator[tuple[int, Scores]]:
        """A cell's blocks from `start` on, in order, each with its index. There may be gaps."""
        while rows := self._query(_READ, key, start, _BLOCKS_PER_READ):
            yield from ((block, np.frombuffer(scores, record)) for block, scores in rows)
            start = rows[-1][0] + 1

    def frames(self, key: str, record: DTypeLike) -> int:
        [(size,)] = self._query("SELECT total(length(scores)) FROM blocks WHERE cell = ?", key)
        return int(size) // np.dtype(record).itemsize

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


def _from_format_1(text: str) -> str:
    """Only plans differ: format 1's scores are those of one wanted user with no weights."""
    plan = json.loads(text)
    for point in plan["points"]:
        user = point.pop("layout")
        shared = {key: user.pop(key) for key in ("n_symbols", "block_frames")}
        point["sizes"] = shared | {"users": [user | {"prefix": ""}]}
        point["cells"] = [cell | {"built_in": False} for cell in point["cells"]]
    return json.dumps(plan)
