import json

import numpy as np
import pytest

import entropy
from entropy._cli.matrix_file import CHANNEL, SQUARE, read_array, with_rows
from entropy._model.model import on_states

TRANSITION, EMISSION = [[0.95, 0.05], [0.1, 0.9]], [[0.7, 0.25, 0.05], [0.125, 0.375, 0.5]]
PLAIN_T, PLAIN_B = "0.95,0.05\n0.1,0.9\n", "0.7,0.25,0.05\n0.125,0.375,0.5\n"


@pytest.fixture
def read(tmp_path):
    def read(transition=PLAIN_T, emission=PLAIN_B):
        paths = tmp_path / "T.csv", tmp_path / "B.csv"
        for path, content in zip(paths, (transition, emission), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        source, notes = read_array(paths[0], SQUARE)
        channel, more = read_array(paths[1], with_rows(len(source)))
        model = on_states(source, channel)
        return model.branching, model.emissions.rows, notes + more

    return read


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
        "state 2 state 1\nstate 1 0.05 0.95\nstate 2 0.9 0.1",
        "        bad  good\nstate\ngood  0.05  0.95\nbad   0.90  0.10",
        "The chain of the burst channel\ngood 0.95 0.05\nbad 0.1 0.9",
        "bad,good,from\n0.05,0.95,good\n0.9,0.1,bad",
        "1,0,from\n0.05,0.95,0\n0.9,0.1,1",
        ",state,bad,good\n0,good,0.05,0.95\n1,bad,0.9,0.1",
        ",bad,good\n,%,%\ngood,5%,95%\nbad,90%,10%",
        "1,0\n0.95,0.05\n0.1,0.9",
        "1,0.95,0.05\n0,0.1,0.9",
        ",good,bad\n0,0.95,0.05\n1,0.1,0.9",
        "Übergänge\nschön;0,95;0,05\ntrüb;0,1;0,9".encode("cp1252"),
    ],
)
def test_matrices_as_people_save_them(read, text):
    assert read(transition=text)[0].tolist() == TRANSITION


def test_emission_rows_follow_their_labels(read):
    emission = "state,1,2,3\nbad,0.125,0.375,0.5\ngood,0.7,0.25,0.05"
    assert read("good,0.95,0.05\nbad,0.1,0.9", emission)[1].tolist() == EMISSION


@pytest.mark.parametrize(
    ("transition", "emission", "odd"),
    [
        (",good,bad\ngood,.95,.05\nbad,.1,.9", "Bad,.5,.5\ngood,1,0", "'Bad'"),
        (",to bad,to good\ngood,.05,.95\nbad,.9,.1", "good,1,0\nbad,.5,.5", "'to bad'"),
        ("to bad to good\ngood .05 .95\nbad .9 .1", "good,1,0\nbad,.5,.5", "'to'"),
        ("good,bad\n.95,.05\n.1,.9", "burst,.5,.5\ngood,1,0", "'burst'"),
        ("good,.95,.05\nbad,.1,.9", "bad,.5,.5\n,1,0", "''"),
        ("good,.95,.05\nbad,.1,.9", "bad,.5,.5\nbad,1,0", "'bad', 'bad'"),
        ("good,.95,.05\nbad,.1,.9", "2,.5,.5\n1,1,0", "'2', '1'"),
    ],
)
def test_labels_that_nearly_match_are_shown(read, transition, emission, odd):
    with pytest.raises(ValueError, match=rf"do not match.*{odd}.*\['good', 'bad'\]"):
        read(transition, emission)


def test_a_channel_s_rows_are_not_guessed(tmp_path):
    def rows(text):
        (tmp_path / "W.csv").write_text(text)
        return len(read_array(tmp_path / "W.csv", CHANNEL)[0])

    assert rows("1,0\n.3,.7") == rows("1,2\n1,0\n.3,.7") == rows(",0,1\na,1,0\nb,.3,.7") == 2
    assert rows("low,high\n0,1\n1,0\n.3,.7") == 3
    with pytest.raises(ValueError, match=r"line 1 .* may be column labels or a row"):
        rows("0,1\n1,0\n.3,.7")
    for text in ("O.9,.1\n1,0\n.3,.7", "1,0\n.3,.7\n.9,", "#DIV/0!,.1\n1,0\n.3,.7"):
        with pytest.raises(ValueError, match="damaged row"):
            rows(text)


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
    for _ in range(600):
        texts = [list(",a,b\na,0.95,0.05\nb,0.1,0.9\n"), list(PLAIN_B)]
        victim = texts[rng.integers(2)]
        for _ in range(rng.integers(1, 3)):
            victim[rng.integers(len(victim))] = rng.choice(pieces)
        try:
            transition, emission, _ = read(*map("".join, texts))
        except ValueError as error:
            assert ".csv: " in str(error) or "labels do not match" in str(error)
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
            assert read_array(path, SQUARE)[0].values.sum(axis=1) == pytest.approx(1)
        except ValueError as error:
            assert "T.npy: " in str(error)
