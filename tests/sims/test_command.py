import subprocess
import sys

import pytest

import sims
from sims.__main__ import main
from tests.sims.helpers import start, write_study


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sims", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "figures" in done.stdout
    assert not {"numpy", "numba", "matplotlib"} & set(done.stderr.split())


def test_ctrl_c_while_the_libraries_load_is_not_an_error(monkeypatch):
    def interrupted_once(name):
        monkeypatch.setattr(sims, "import_module", None)  # a half-made module fails the next time
        raise KeyboardInterrupt

    monkeypatch.setattr(sims, "import_module", interrupted_once)
    assert main(["run", "demo"]) == 130


def test_run_then_report(tmp_path, capsys):
    path, out = write_study(tmp_path, 'a = "mine:hold"', link="snr_db = [0, 10]"), tmp_path / "out"
    printed, progress = start("run", path, "--out", out, "--workers", 1).communicate()
    assert "2/2 done" in progress
    assert "\x1b" not in printed + progress
    table = (out / "results.csv").read_bytes()
    for file in (path, tmp_path / "mine.py", out / "results.csv"):
        file.unlink()
    assert main(["report", str(out)]) == 0
    assert "SNR needed" in printed
    assert printed.startswith(capsys.readouterr().out)
    assert (out / "results.csv").read_bytes() == table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "typo/study.toml"], "did you mean 'snr_db'?"),
        (["run", "absent.toml"], "absent.toml"),
        (["run", "study.toml", "--out", "mine.py/out"], "cannot write to the folder"),
        (["run", "study.toml", "--workers", "0"], "workers must be from 1"),
        (["run", "study.toml", "--workers", "two"], "--workers"),
        (["report", "typo"], "there are no results in typo"),
        (["studies", "qpks"], "did you mean 'qpsk'?"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, 'a = "mine:hold"')
    write_study(tmp_path / "typo", 'a = "mine:hold"', link="snrdb = 1")
    assert main(arguments) != 0
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "results").exists()


def test_a_draft_of_every_figure(tmp_path):
    assert main(["figures", "--out", str(tmp_path), "--workers", "1", "--max-frames", "10"]) == 0
    names = {
        "ber",
        "channel_mse",
        "components",
        "reliability",
        "factor_graph",
        "hidden_markov_model",
    }
    for pattern in ("*.png", "*.pdf"):
        assert {file.stem for file in tmp_path.glob(pattern)} == names
    receivers = {row["receiver"] for row in sims.load(tmp_path).rows}
    assert receivers == {"bp", "talk", "linear", "genie", "ideal"}


def test_a_shipped_study_can_be_printed(capsys):
    for arguments, expected in ((["studies"], "jakes"), (["studies", "jakes"], 'fading = "jakes"')):
        assert main(arguments) == 0
        assert expected in capsys.readouterr().out
