import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.sims.helpers import Logged, counts, run, study, wait_for, write_study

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
