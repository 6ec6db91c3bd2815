import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import entropy
from tests.entropy.oracles import labelled


def test_json_from_a_real_process():
    line = "-m entropy bsc --epsilon 0.05 --delta 0.2 --json --digits 24"
    fields = json.loads(subprocess.check_output([sys.executable, *line.split()]))
    assert fields["lower"] < fields["value"] < fields["upper"]
    assert fields["decimal"] == "0.859861110811728408871163"


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("awgn --epsilon 0.05 --snr-db -10", 2.099342205361566),
        ("bec --epsilon 1/10 --delta 0.3", 1.2632857022881494),
        ("z --epsilon 0.1 --delta 0.3", 0.7398064549537854),
        ("isi --taps 1,-1 --snr-db 0", 0.4433417341452621),
        ("information --channel 'isi taps=1,-1 snr_db=0'", 0.4433417341452621),
        ("information --channel bsc=0 --source 0.1", 0.4689955935892812),
        ("best-input --channel bsc=0 --run-length 1", 0.6942419136306174),
        (
            "relative --source 0.2 --channel bsc=0.1 --other-source 0.3 --other-channel bsc=0.2",
            0.043624200717719,
        ),
        (
            "gilbert-elliott --to-bad 0.1 --to-good 0.1 --error-good 0 --error-bad 0.5",
            0.28022459034995,
        ),
    ],
)
def test_commands(run, line, value):
    assert json.loads(run(f"{line} --json")[1])["value"] == pytest.approx(value, abs=1e-12)
    status, text, _ = run(line)
    assert status == 0
    assert str(value)[:12] in text
    assert ("differential" in text) == line.startswith("awgn")


def test_a_void_bound_and_a_missed_tolerance_are_said(run):
    line = "z --epsilon 0.1 --delta 0.3 --method linear --samples 100"
    assert "void" in run(line)[1]
    assert "NOT met" in run(line)[1]
    assert json.loads(run(f"{line} --json")[1])["error_bound"] is None


@pytest.mark.parametrize("deltas", ["0.1,0.2", "0.02:0.24:12"])
def test_sweep(run, tmp_path, deltas):
    status, _, err = run(f"bsc --epsilon 0:0.5:11 --delta {deltas} --csv a/b.csv --plot a/b.png")
    rows = list(csv.DictReader((tmp_path / "a/b.csv").read_text().splitlines()))
    cell = next(row for row in rows if (row["epsilon"], row["delta"]) == ("0.05", "0.2"))
    assert status == 0
    assert float(cell["value"]) == pytest.approx(0.8598611108117284, abs=1e-13)
    assert rows[0]["value"] == ""
    assert "stationary" in rows[0]["reason"]
    assert "no answer" in err
    assert (tmp_path / "a/b.png").read_bytes().startswith(b"\x89PNG")


def test_results_that_are_more_than_a_number(run):
    best = json.loads(run("best-input --channel bec=0.1 --run-length 1 --json")[1])
    assert best["source"][0][1] == pytest.approx(0.395485, abs=1e-6)
    errors = json.loads(run("errors --source 0.05 --channel bsc=0.2 --json")[1])
    assert errors["filtering"]["value"] == pytest.approx(0.1233, abs=1e-4)
    assert "smoothing error  0.07124" in run("errors --source 0.05 --channel bsc=0.2")[1]
    assert (
        json.loads(run("relative --source 0.5 --other-source 1 --json")[1])["value"] == "Infinity"
    )
    assert "inf bits" in run("relative --source 0.5 --other-source 1")[1]


def test_files_serve_every_command(run, tmp_path):
    (tmp_path / "T.csv").write_text(",on,off\noff,0.1,0.9\non,0.6,0.4")
    (tmp_path / "B.csv").write_text(",dark,light\non,0.3,0.7\noff,1,0")
    (tmp_path / "C.csv").write_text(",light,dark\noff,0,1\non,0.7,0.3")
    model = [[0.9, 0.1], [0.4, 0.6]], entropy.z_channel(0.3)
    np.save(tmp_path / "M.npy", labelled(*model))
    np.save(tmp_path / "law.npy", model[1][None, :, :, None])
    for line, expected in {
        "hmm --transition T.csv": entropy.rate(model[0]).value,
        "hmm --transition M.npy": entropy.rate(*model).value,
        "information --source T.csv --channel B.csv": entropy.rate(*model).mutual_information,
        "best-input --channel law.npy --order 0": np.log2(1 + 0.7 * 0.3 ** (3 / 7)),
        "relative --source T.csv --channel B.csv --other-source T.csv --other-channel C.csv": 0,
    }.items():
        assert json.loads(run(f"{line} --json")[1])["value"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("line", "cell", "value"),
    [
        (
            "errors --source 0.05,0.1 --channel bsc=0.2 --tolerance 1e-4",
            {"decision": "filtering", "epsilon": "0.05"},
            0.1233,
        ),
        ("best-input --channel z=0.5 --order 0,1", {"order": "1"}, np.log2(1.25)),
        ("relative --source 0.5 --other-source 0.1,0.5,1", {"other_epsilon": "1.0"}, np.inf),
        (
            "isi --taps 1,-1 --snr-db 0,3 --epsilon 0.5,0.7",
            {"snr_db": "0.0", "epsilon": "0.5"},
            0.4433,
        ),
    ],
)
def test_other_sweeps(run, tmp_path, line, cell, value):
    rows = csv.DictReader(run(f"{line} --plot a.svg")[1].splitlines())
    (row,) = (row for row in rows if cell.items() <= row.items())
    assert float(row["value"]) == pytest.approx(value, abs=1e-4)
    assert (tmp_path / "a.svg").exists()


def test_figures(run, tmp_path):
    assert run("figures --out made")[0] == 0
    assert len([path for path in (tmp_path / "made").iterdir() if path.stat().st_size > 5000]) == 8


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bsc --epsilon 0 --delta 0.2", "stationary"),
        ("bsc --epsilon 0.1 --delta 2", "--delta"),
        ("bsc --epsilon nan --delta 0.2", "epsilon"),
        ("bsc --epsilon 1e-999999999 --delta 0.2", "too small"),
        ("bsc --epsilon 0,05 --delta 0.2", "epsilon"),
        ("bsc --epsilon 0:1:99999999999 --delta 0.2", "COUNT"),
        ("bsc --epsilon 0:1:5:log --delta 0.2", "--epsilon"),
        ("bsc --epsilon 0.1,0.2 --delta 0.2 --json", "--json"),
        ("bsc --epsilon 0.1,0.2 --delta 0.2 --plot a.docx", "--plot"),
        ("bsc --epsilon 1e-4 --delta 0.499 --method linear", "samples"),
        ("bsc --epsilon 0.1", "--delta"),
        ("information --channel isling", "ising"),
        ("information --channel bsc", "bsc p=..."),
        ("information --channel bsc=0.1,2", "--channel"),
        ("errors --source 0.1 --channel ising", "bsc, bec"),
        ("errors --source absent.csv", "absent.csv"),
        ("best-input --channel ising --order 1 --run-length 1,3", "at least 3"),
        ("best-input --channel ising --order 0.5", "whole"),
        ("isi --taps 0,0 --snr-db 0", "taps"),
        ("hmm --transition absent.csv --emission absent.csv", "absent.csv"),
    ],
)
def test_errors_are_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
