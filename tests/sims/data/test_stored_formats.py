"""Results that a release stored must open, whole, in every later one. Keep the dumps as is."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sims


def test_format_1_opens_with_the_results_that_its_run_reported(tmp_path):
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
    rows = sims.load(tmp_path).rows
    assert [(r["snr_db"], r["receiver"], r["frames"], r["bit_errors"]) for r in rows] == [
        (5, "bp", 8, 34),
        (5, "linear", 8, 94),
        (10, "bp", 8, 7),
        (10, "linear", 8, 88),
    ]
    assert [r["channel_mse"] for r in rows] == pytest.approx(
        [0.04986409, 0.13858111, 0.02602330, 0.14631738]
    )
