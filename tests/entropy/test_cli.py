import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import entropy
from entropy._cli import main
from entropy._matrix_file import read_model

TRANSITION, EMISSION = [[0.95, 0.05], [0.1, 0.9]], [[0.7, 0.25, 0.05], [0.125, 0.375, 0.5]]
PLAIN_T, PLAIN_B = "0.95,0.05\n0.1,0.9\n", "0.7,0.25,0.05\n0.125,0.375,0.5\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


@pytest.fixture
def read(tmp_path):
    def read(transition=PLAIN_T, emission=PLAIN_B):
        paths = tmp_path / "T.csv", tmp_path / "B.csv"
        for path, content in zip(paths, (transition, emission), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_model(*paths)

    return read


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


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0.95,0.05\r\n\r\n0.1,0.9\r\n\r\n",
        "0,95;0,05\r0,1;0,9",
        "0,95 0,05\n0,1 0,9",
        "0.95\t0.05\n0.1\t0.9",
        "# saved by NumPy\n  9.5e-01   5.0e-02\n  1.0e-01   9.0e-01 # sticky\n",
        "[[0.95 0.05]\n [0.1  0.9 ]]",
        "[[0.95, 0.05],\n [0.1, 0.9]]",
        "[0.95 0.05;\n 0.1 0.9];",
        '"0,95","0,05"\n"0,1","0,9"',
        "95%,5%\n1/10,9/10",
        "Model 2, of May\n,,\n,good,bad\ngood,0.95,0.05\nbad,0.1,0.9\n,,\nSource: lab",
        "Transitions\n0.95,0.05\n0.1,0.9",
        ",bad,good\ngood,0.05,0.95\nbad,0.9,0.1",
        ",0,1\n0,0.95,0.05\n1,0.1,0.9",
        "0,1\n0.95,0.05\n0.1,0.9",
        "from/to;+1;-1\n+1;0,95;0,05\n-1;0,1;0,9",
        "      0     1\n0  0.95  0.05\n1  0.10  0.90",
        "state 1 0.95 0.05\nstate 2 0.1 0.9",
        "Übergänge\nschön;0,95;0,05\ntrüb;0,1;0,9".encode("cp1252"),
    ],
)
def test_matrices_as_people_save_them(read, text):
    assert read(transition=text)[0].tolist() == TRANSITION


def test_emission_rows_follow_their_labels(read):
    emission = "state,1,2,3\nbad,0.125,0.375,0.5\ngood,0.7,0.25,0.05"
    assert read("good,0.95,0.05\nbad,0.1,0.9", emission)[1].tolist() == EMISSION


def test_rows_of_zeros_and_ones_are_not_labels(read):
    transition, emission, notes = read("0,1\n1,0", "0 1\n1 0")
    assert transition.tolist() == emission.tolist() == [[0, 1], [1, 0]]
    assert not notes


def test_npy_and_rounded_rows(run, tmp_path):
    np.save(tmp_path / "T.npy", TRANSITION)
    (tmp_path / "B.csv").write_text("0.333,0.333,0.333\n0.666,0.333,0")
    _, out, err = run("hmm --transition T.npy --emission B.csv --json")
    expected = entropy.rate(TRANSITION, np.array([[1, 1, 1], [2, 1, 0]]) / 3).value
    assert json.loads(out)["value"] == pytest.approx(expected, abs=1e-13)
    assert "row 1 (line 1) sums to 0.999, and was normalised" in err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,0.5\n\n0.95,0.04", r"B.csv: row 2 \(line 3\) sums to 0.99, not 1"),
        ("0.3,0.3,0.3\n1,0,0", r"row 1 \(line 1\) sums to 0.9, not 1"),
        ("90,10\n20,80", "row 1 .* sums to 100"),
        ("1.5,-0.5\n0.5,0.5", "negative"),
        ("0.5,0.5,\n,0.5,0.5", "line 2"),
        ("0.5,x\n0.5,0.5", "line 1"),
        ("0.5,0.5\n0.5,0.5\n0.5,0.5", "each of 2 states"),
        ("0,1\n0.8,0.2\n0.1,O.9", "line 3 .* damaged row"),
        ("", "no rows"),
        (PLAIN_B.encode("utf-16"), "UTF-8"),
        ("1,0\n" * 2000, "too many lines"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(emission=text)


def test_mangled_text_gives_stochastic_matrices_or_a_named_error(read):
    rng, accepted = np.random.default_rng(0), 0
    pieces = [*'0123456789,;.\t \n\r"#%/-+e[]|x\x0c\u2028', "1e999", "nan", "", "0.5", "\n0,1"]
    for _ in range(800):
        texts = [list(",a,b\na,0.95,0.05\nb,0.1,0.9\n"), list(PLAIN_B)]
        victim = texts[rng.integers(2)]
        for _ in range(rng.integers(1, 8)):
            victim[rng.integers(len(victim))] = rng.choice(pieces)
        try:
            transition, emission, _ = read(*map("".join, texts))
        except ValueError as error:
            assert ".csv: " in str(error)
            continue
        accepted += 1
        assert transition.shape == (len(emission),) * 2
        assert np.allclose([transition.sum(axis=1), emission.sum(axis=1)], 1)
    assert accepted > 10


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # NumPy's, on parsing nonsense
def test_mangled_npy_files_are_named(tmp_path):
    path, rng = tmp_path / "T.npy", np.random.default_rng(0)
    np.save(path, TRANSITION)
    clean = path.read_bytes()
    for _ in range(300):
        mangled = bytearray(clean[: rng.integers(1, 2 * len(clean))])
        mangled[rng.integers(min(len(mangled), 70))] = rng.integers(32, 127)
        path.write_bytes(mangled)
        try:
            assert read_model(path, path)[0].sum(axis=1) == pytest.approx(1)
        except ValueError as error:
            assert "T.npy: " in str(error)
