import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from sims._run import worker
from tests.sims.helpers import Logged, counts, run, start, study, wait_for, write_study

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster.scheduler_address


def test_a_worker_killed_mid_run_changes_no_count(address, tmp_path):
    receiver, link = Logged(tmp_path / "log", pause=0.1), {"snr_db": [5, 15]}
    with ThreadPoolExecutor(1) as thread:
        slow = study({"hold": receiver}, link, frames=3000)
        running = thread.submit(run, slow, scheduler=address, workers=None)
        wait_for(lambda: running.done() or len(receiver.calls()) >= 4)
        victim, _ = receiver.calls()[-1]
        assert victim != os.getpid()
        psutil.Process(victim).kill()
        assert not running.done()
        assert counts(running.result()) == counts(run(study(link=link, frames=3000)))


def test_a_module_beside_the_study_reaches_the_workers_and_so_do_its_edits(address, tmp_path):
    for sign in "+-":
        plugin = f"detect = lambda received, link: {sign}hold(received, link)"
        path = write_study(tmp_path, 'a = "mine:detect"', plugin=plugin)
        assert counts(run(path, scheduler=address)) == counts(run(path))


def test_an_error_on_a_worker_names_the_receiver(address):
    with pytest.raises(ValueError, match=r"receiver 'bad' failed .* ZeroDivisionError"):
        run(study({"bad": lambda received, link: 1 / 0}), scheduler=address)


def test_a_missing_extra_gives_the_install_line(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "sims._run.cluster", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[cluster\]"'):
        run(study(), scheduler=address)


def test_a_worker_on_another_python_is_refused_by_name(address, monkeypatch):
    versions = worker.required_versions()
    monkeypatch.setattr(worker, "required_versions", lambda: versions | {"Python": "3.99"})
    ours = "{}.{}".format(*sys.version_info)
    with pytest.raises(ValueError, match=f"worker has Python {ours}, but this run has Python 3.99"):
        run(study(), scheduler=address)


def test_a_killed_run_leaves_nothing_on_the_cluster(address, tmp_path):
    def traces():
        in_path = client.run(lambda folder: folder in __import__("sys").path, str(tmp_path))
        held = client.run_on_scheduler(
            lambda dask_scheduler: len(dask_scheduler.tasks) + len(dask_scheduler.worker_plugins)
        )
        return sum(in_path.values()), held

    stop = "relative_error = 0\nmax_frames = 1e9"
    path = write_study(tmp_path, 'a = "mine:hold"', stop, "snr_db = [0, 10]")
    with distributed.Client(address, set_as_default=False) as client:
        _, held_before = traces()
        with start("run", path, "--out", tmp_path / "out", "--scheduler", address) as process:
            try:
                wait_for(lambda: traces()[0] == 2)
            finally:
                process.terminate()
        wait_for(lambda: (now := traces())[0] == 0 and now[1] <= held_before, seconds=30)


def test_a_channel_reaches_the_workers(address):
    own = study(link={"channel": lambda frames, link, rng: frames.received.conj()}, frames=600)
    assert counts(run(own, scheduler=address)) == counts(run(own))
