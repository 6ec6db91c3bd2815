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

from sims._common.digests import file_digest, package_digest, text_digest
from sims._study.plugins import Plugins

if TYPE_CHECKING:
    from sims._data.store import Outcome
    from sims._run.schedule import Job

ONE_THREAD = dict.fromkeys(
    ("HMMJOINT_WORKERS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
# The modules that decide which frames are drawn and how they are scored.
_COUNTING_MODULES = (
    *("_study/impairments.py", "_study/receivers.py", "_study/scenario.py"),
    *("_run/simulation.py", "_run/scoring.py"),
)


class Payload(NamedTuple):
    """A simulation as it is sent to workers."""

    run_id: str
    engine: str
    plugins: Plugins
    pickled_simulation: bytes


@cache
def engine_digest() -> str:
    """Names the code that produces scores, so that those of two versions are never mixed."""
    import numpy as np

    ours = [file_digest(Path(__file__).parents[1] / name) for name in _COUNTING_MODULES]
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


class _ActiveRun:
    """What a worker keeps between the jobs of one run."""

    def __init__(self, payload: Payload) -> None:
        if payload.engine != engine_digest():
            raise ValueError(
                "a worker has another version of hmmjoint or NumPy: install the same on every"
                " machine, and restart Python after an upgrade"
            )
        self.contexts = ExitStack()
        self.contexts.enter_context(payload.plugins.importable())
        payload.plugins.set_up_libraries()
        self.contexts.enter_context(one_core())
        # Each thread has a simulation of its own, so that receivers need no locks.
        self.simulation_of = cache(lambda thread: pickle.loads(payload.pickled_simulation))


_payloads: dict[str, Payload] = {}
_active: dict[str, _ActiveRun] = {}  # at most one, since each takes over the import path
_switching = threading.RLock()


def receive(payload: Payload) -> None:
    _payloads[payload.run_id] = payload


def work(run_id: str, job: "Job") -> "list[Outcome]":
    with _switching:
        if run_id not in _active:
            _leave(*_active)
            _active[run_id] = _ActiveRun(_payloads[run_id])
        simulation = _active[run_id].simulation_of(threading.get_ident())
    return simulation.run(job)


def forget(run_id: str) -> None:
    """Put a worker that outlives the run back as it was."""
    _payloads.pop(run_id, None)
    _leave(run_id)


def _leave(run_id: str = "") -> None:
    with _switching:
        if active := _active.pop(run_id, None):
            active.contexts.close()


def start_local(payload: Payload, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    receive(payload)


def _exit_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent: the pipe closes when the parent ends, however it ends."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)
