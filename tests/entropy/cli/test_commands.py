import csv
import json
import subprocess
import sys

import pytest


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
        ("isi --taps 0,0 --snr-db 0", "taps"),
        ("hmm --transition absent.csv --emission absent.csv", "absent.csv"),
    ],
)
def test_errors_are_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
