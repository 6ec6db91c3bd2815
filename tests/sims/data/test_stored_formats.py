"""Results that a release stored must open, whole, in every later one. Keep the dumps as is."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sims
from tests.sims.helpers import counts, run, study


def restore(dump, folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        database.executescript(Path(__file__).with_name(dump).read_text())


def test_format_1_opens_with_the_results_that_its_run_reported(tmp_path):
    restore("format_1.sql", tmp_path)
    before = (tmp_path / "results.sqlite").read_bytes()
    rows = sims.load(tmp_path).rows
    assert (tmp_path / "results.sqlite").read_bytes() == before
    assert [(r["snr_db"], r["receiver"], r["frames"], r["bit_errors"]) for r in rows] == [
        (5, "bp", 8, 34),
        (5, "linear", 8, 94),
        (10, "bp", 8, 7),
        (10, "linear", 8, 88),
    ]
    assert [r["channel_mse"] for r in rows] == pytest.approx(
        [0.04986409, 0.13858111, 0.02602330, 0.14631738]
    )


@pytest.mark.usefixtures("no_exports")
def test_a_run_brings_format_1_up_to_date_and_keeps_all_of_it(tmp_path):
    def stored(query):
        with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
            return set(database.execute(query))

    restore("format_1.sql", tmp_path)
    before, blocks = counts(sims.load(tmp_path)), stored("SELECT * FROM blocks")
    with pytest.raises(ValueError, match="broken"):
        run(study({"broken": lambda received, link: None}), tmp_path)
    assert stored("PRAGMA user_version") == {(2,)}
    assert counts(sims.load(tmp_path)) == before
    assert counts(run(study(frames=10), tmp_path)) == counts(sims.load(tmp_path))
    assert blocks < stored("SELECT * FROM blocks")
