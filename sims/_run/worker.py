"""The entry points of a worker, local or on a cluster. Light, so that a worker is guarded early."""

import os
import pickle
import signal
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from sims._common.digests import file_digest, package_digest, text_digest
from sims._study.importing import PluginModules

if TYPE_CHECKING:
    from sims._data.store import Outcome
    from sims._run.schedule import Job

ONE_THREAD = dict.fromkeys(
    ("HMMJOINT_WORKERS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
# The code that decides which frames are drawn, and how they are detected and scored.
_COUNTING_MODULES = (
    *("_study/channels.py", "_study/fades.py", "_study/impairments.py", "_study/importance.py"),
    *("_study/scenario.py", "_study/symbol_runs.py"),
    *("_run/scoring.py", "_run/simulation.py"),
)
_UNUSED_PARTS_OF_HMMJOINT = ("__main__.py", "_cli", "_recording")


@dataclass(frozen=True)
class Payload:
    """A simulation as it is sent to workers. Any version of Python can unpack this much."""

    run_id: str
    versions: dict[str, str]
    modules: PluginModules
    pickled_simulation: bytes


@cache
def engine_digest() -> str:
    """Names the code that produces scores, so that those of two versions are never mixed."""
    ours = [file_digest(Path(__file__).parents[1] / name) for name in _COUNTING_MODULES]
    return text_digest((package_digest("hmmjoint", _UNUSED_PARTS_OF_HMMJOINT), ours))


def required_versions() -> dict[str, str]:
    """What a worker must share with the run. Code sent by value crashes another Python."""
    return {
        "Python": "{}.{}".format(*sys.version_info),
        "NumPy": metadata.version("numpy"),
        "hmmjoint": f"with the source digest {engine_digest()[:12]}",
    }


def check_versions(of_run: dict[str, str]) -> None:
    for name, ours in required_versions().items():
        if of_run[name] != ours:
            raise ValueError(
                f"a worker has {name} {ours}, but this run has {name} {of_run[name]}. Install the"
                " same on every machine, and restart Python after an upgrade"
            )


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
        check_versions(payload.versions)
        self.contexts = ExitStack()
        self.contexts.enter_context(payload.modules.importable())
        payload.modules.set_up_libraries()
        self.contexts.enter_context(one_core())
        # Each thread has a simulation of its own, so that receivers need no locks.
        pickled = payload.pickled_simulation
        self.simulation_of = cache(lambda thread: pickle.loads(pickled))


_local_payloads: list[Payload] = []
_active: dict[str, _ActiveRun] = {}  # at most one, since each takes over the import path
_switching = threading.RLock()


def work(payload: Payload, job: "Job") -> "list[Outcome]":
    with _switching:
        if payload.run_id not in _active:
            leave(*_active)
            _active[payload.run_id] = _ActiveRun(payload)
            weakref.finalize(payload, leave, payload.run_id)  # even if the run is killed
        simulation = _active[payload.run_id].simulation_of(threading.get_ident())
    return simulation.run(job)


def leave(run_id: str = "") -> None:
    """Put a worker that outlives the run back as it was."""
    with _switching:
        if active := _active.pop(run_id, None):
            active.contexts.close()


def start_local(payload: Payload, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    _local_payloads.append(payload)


def work_locally(job: "Job") -> "list[Outcome]":
    return work(_local_payloads[0], job)


def _exit_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent: the pipe closes when the parent ends, however it ends."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)
