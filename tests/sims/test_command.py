import subprocess
import sys

import pytest
from typer.testing import CliRunner

from sims.__main__ import app
from tests.sims.helpers import start, write_study


def invoke(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sims", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "figures" in done.stdout
    assert not {"numpy", "numba", "matplotlib"} & set(done.stderr.split())


def test_run_then_report(tmp_path):
    path, out = write_study(tmp_path, 'a = "mine:hold"', link="snr_db = [0, 10]"), tmp_path / "out"
    printed, progress = start("run", path, "--out", out, "--workers", 1).communicate()
    assert "2/2 done" in progress
    assert "\x1b" not in printed + progress
    table = (out / "results.csv").read_bytes()
    for file in (path, tmp_path / "mine.py", out / "results.csv"):
        file.unlink()
    assert invoke("report", out).stdout in printed
    assert (out / "results.csv").read_bytes() == table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "typo/study.toml"], "did you mean 'snr_db'?"),
        (["run", "absent.toml"], "absent.toml"),
        (["run", "study.toml", "--out", "mine.py/out"], "cannot write to the folder"),
        (["run", "study.toml", "--workers", "0"], "workers must be from 1"),
        (["report", "typo"], "there are no results in typo"),
        (["studies", "qpks"], "did you mean 'qpsk'?"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, 'a = "mine:hold"')
    write_study(tmp_path / "typo", 'a = "mine:hold"', link="snrdb = 1")
    result = invoke(*arguments)
    [line] = result.stderr.splitlines()
    assert result.exit_code == 1
    assert message in line
    assert not (tmp_path / "results").exists()


def test_a_shipped_study_can_be_printed():
    assert "jakes" in invoke("studies").stdout
    assert 'fading = "jakes"' in invoke("studies", "jakes").stdout
