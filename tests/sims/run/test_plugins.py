import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import hmmjoint as hj
from tests.sims.helpers import PLUGIN, counts, hold, run, study, write_study


@pytest.mark.parametrize(
    ("receiver", "message"),
    [
        (
            lambda y, link: y.real[..., 0],
            r"LLRs must have shape \(10, 150\), got shape \(10, 200\)",
        ),
        (lambda y, link: None, "got NoneType"),
        (lambda y, link: hold(y, link) * np.nan, "NaN in its LLRs"),
        (lambda y, link: hold(y, link) < 0, "must be real numbers"),
        (lambda y, link: hj.Posterior(hold(y, link), channel=y[..., 0]), "channel must have shape"),
        (lambda y, link: hj.Posterior(hold(y, link), channel=y * np.nan), "NaN in its channel"),
        (lambda y, link: {}["x"], r"KeyError: 'x' \(test_plugins.py, line \d+\)"),
        (lambda y: y, r"cannot be called with \(received, link\)"),
        ({"function": hold, "gian": 2}, "did you mean 'gain'"),
        ("no_such_module:detect", "No module named 'no_such_module'"),
    ],
)
def test_a_faulty_receiver_is_named(receiver, message):
    with pytest.raises((TypeError, ValueError), match=f"receiver 'mine'.*{message}"):
        run(study({"good": hold, "mine": receiver}, frames=10))


def test_a_factory_is_built_once_per_worker_and_setting(tmp_path):
    plugin = f"""
        import os

        class Net:
            def __init__(self, gain):
                self.gain = gain
                with open({str(tmp_path / "built")!r}, "a") as log:
                    print(os.getpid(), gain, os.environ["HMMJOINT_WORKERS"], file=log)

            def __call__(self, received, link):
                return hold(received, link, self.gain)
    """
    receivers = 'net = { factory = "mine:Net", gain = [1, 2] }'
    path = write_study(tmp_path, receivers, "relative_error = 0.05", "snr_db = [5, 10]", plugin)
    assert [row["gain"] for row in run(path, workers=2).rows] == [1, 2, 1, 2]
    built = (tmp_path / "built").read_text().splitlines()
    assert 2 <= len(built) == len(set(built)) <= 4
    assert all(line.endswith(" 1") and int(line.split()[0]) != os.getpid() for line in built)


def test_what_a_module_sets_up_on_import_holds_in_the_workers(tmp_path):
    plugin = """
        np.set_printoptions(precision=3)
        detect = lambda y, link: hold(y, link, 5 - np.get_printoptions()["precision"])
    """
    with np.printoptions():
        [row] = run(write_study(tmp_path, 'a = "mine:detect"', plugin=plugin), workers=2).rows
    assert row["ber"] < 0.5


def test_two_folders_may_hold_modules_of_the_same_name(tmp_path):
    receivers = 'a = "mine:detect"'
    right = write_study(tmp_path / "a", receivers, plugin="detect = hold")
    wrong = write_study(tmp_path / "b", receivers, plugin="detect = lambda y, link: -hold(y, link)")
    assert run(right).rows[0]["ber"] + run(wrong).rows[0]["ber"] == pytest.approx(1)
    assert "mine" not in sys.modules


def test_a_script_needs_no_main_guard(tmp_path):
    script = """
import sims
print("top")
study = sims.Study(link={"snr_db": 10}, receivers={"a": hold}, stop={"max_frames": 300})
print(sims.run(study, workers=2).rows[0]["frames"])
"""
    (tmp_path / "script.py").write_text(PLUGIN + script)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert done.stdout.split() == ["top", "300"], done.stderr


def test_a_receiver_that_cannot_be_sent_runs_here(capsys):
    lock = threading.Lock()

    def locked(received, link):
        with lock:
            return hold(received, link)

    assert counts(run(study({"hold": locked}), workers=2)) == counts(run(study()))
    assert "Running on one core" in capsys.readouterr().err


def test_a_module_that_holds_a_lock_still_runs_in_workers(tmp_path):
    plugin = f"""
        import os, threading
        LOCK = threading.Lock()

        def detect(received, link):
            with LOCK:
                assert os.getpid() != {os.getpid()}
                return hold(received, link)
    """
    path = write_study(tmp_path, 'a = "mine:detect"', plugin=plugin)
    assert run(path, workers=2).rows[0]["frames"] == 256


def test_a_crashing_worker_is_reported():
    with pytest.raises(ChildProcessError, match="a worker died"):
        run(study({"crash": lambda received, link: os._exit(3)}), workers=2)
