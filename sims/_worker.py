"""The entry points of a worker, local or on a cluster. Light, so that a worker is guarded early."""

import os
import pickle
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from threadpoolctl import threadpool_limits

from sims._plugins import Plugins

if TYPE_CHECKING:
    from sims._schedule import Job
    from sims._store import Outcome

ONE_THREAD = dict.fromkeys(
    ("HMMJOINT_WORKERS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
# The modules that decide which frames are drawn and how they are scored.
_COUNTING_MODULES = ("_bench.py", "_impairments.py", "_receivers.py", "_scenario.py", "_scoring.py")


class Parcel(NamedTuple):
    """A bench as it is sent to workers."""

    run_id: str
    engine: str
    plugins: Plugins
    pickled_bench: bytes


@cache
def engine_digest() -> str:
    """Names the code that produces scores, so that those of two versions are never mixed."""
    import numpy as np

    from sims._fingerprint import file_digest, package_digest, text_digest

    ours = [file_digest(Path(__file__).with_name(name)) for name in _COUNTING_MODULES]
    return text_digest((package_digest("hmmjoint"), ours, np.__version__))


@contextmanager
def one_core() -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(ONE_THREAD)
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name in ONE_THREAD:
            os.environ.pop(name, None)
        os.environ.update({name: before[name] for name in ONE_THREAD if name in before})


class _Visit:
    """What a worker keeps between the jobs of one run."""

    def __init__(self, parcel: Parcel) -> None:
        if parcel.engine != engine_digest():
            raise ValueError(
                "a worker has another version of hmmjoint or NumPy: install the same on every"
                " machine, and restart Python after an upgrade"
            )
        self.contexts = ExitStack()
        self.contexts.enter_context(parcel.plugins.importable())
        parcel.plugins.set_up_libraries()
        self.contexts.enter_context(one_core())
        # Each thread has a bench of its own, so that receivers need no locks.
        self.bench_of = cache(lambda thread: pickle.loads(parcel.pickled_bench))


_parcels: dict[str, Parcel] = {}
_visits: dict[str, _Visit] = {}  # at most one, since each takes over the import path
_changing_visits = threading.RLock()


def receive(parcel: Parcel) -> None:
    _parcels[parcel.run_id] = parcel


def work(run_id: str, job: "Job") -> "list[Outcome]":
    with _changing_visits:
        if run_id not in _visits:
            _leave(*_visits)
            _visits[run_id] = _Visit(_parcels[run_id])
        bench = _visits[run_id].bench_of(threading.get_ident())
    return bench.run(job)


def forget(run_id: str) -> None:
    """Put a worker that outlives the run back as it was."""
    _parcels.pop(run_id, None)
    _leave(run_id)


def _leave(run_id: str = "") -> None:
    with _changing_visits:
        if visit := _visits.pop(run_id, None):
            visit.contexts.close()


def start_local(parcel: Parcel, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    receive(parcel)


def _exit_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent: the pipe closes when the parent ends, however it ends."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)
