"""Real processes, really killed."""

import os
import signal
import threading

import numpy as np
import psutil
import pytest

import sims
from tests.sims.helpers import Logged, counts, run, start, study, wait_for, write_study

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals"),
    pytest.mark.usefixtures("no_exports"),
]

SLOW = """
    import os, time

    def slow(received, link):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return hold(received, link)
"""


@pytest.fixture
def long_study(tmp_path):
    """It runs for minutes in a child process, which pauses at each block, and quickly here."""
    stop = "relative_error = 0.03"
    return write_study(tmp_path, 'a = "mine:slow"', stop, "snr_db = [10, 15, 20]", SLOW)


def stored_frames(out):
    try:
        return sum(row["frames"] for row in sims.load(out).rows)
    except (FileNotFoundError, ValueError):
        return 0


def start_and_get_going(path, out):
    before = stored_frames(out)
    process = start("run", path, "--out", out, "--workers", 2, env=os.environ | {"PAUSE": "0.2"})
    wait_for(lambda: process.poll() is not None or stored_frames(out) > before)
    assert process.poll() is None, process.communicate()
    return process


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_resumes_to_the_same_counts_and_leaves_nothing(long_study, tmp_path):
    out = tmp_path / "out"
    for delay in np.random.default_rng(1).uniform(0, 0.5, 3):
        with start_and_get_going(long_study, out) as process:
            children = psutil.Process(process.pid).children(recursive=True)
            threading.Event().wait(delay)
            process.kill()
        assert len(children) >= 2
        wait_for(lambda children=children: all(map(is_gone, children)), seconds=20)
    assert not sims.load(out).complete
    assert counts(run(long_study, out)) == counts(run(long_study))


def test_ctrl_c_leaves_a_report_and_a_second_run_is_refused(long_study, tmp_path):
    out = tmp_path / "out"
    with start_and_get_going(long_study, out) as process:
        try:
            with pytest.raises(OSError, match="another run is using"):
                run(long_study, out)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        printed, errors = process.communicate()
    assert process.returncode == 130
    assert "unfinished" in printed
    assert "Traceback" not in errors
    assert "unfinished" in (out / "results.csv").read_text()
    assert (out / "ber.png").exists()


def test_ctrl_c_in_python_hands_over_the_results(tmp_path):
    logged = Logged(tmp_path / "log")

    def impatient(received, link):
        if logged.calls():
            raise KeyboardInterrupt
        return logged(received, link)

    with pytest.raises(sims.Interrupted) as caught:
        run(study({"a": impatient}, {"snr_db": [0, 10]}, frames=1000))
    assert [row["frames"] for row in caught.value.results.rows] == [256, 0]
    assert "unfinished" in str(caught.value.results)
