"""The three places that jobs run: this process, local processes, and a Dask cluster."""

import multiprocessing
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache, partial
from typing import NamedTuple

import cloudpickle

from sims import _worker
from sims._bench import Bench
from sims._checks import whole
from sims._prepare import Prepared
from sims._schedule import Job
from sims._store import Outcome

_MAX_WORKERS_PER_CORE = 8
_CONNECT_SECONDS = 10


class Pool(NamedTuple):
    submit: Callable[[Job], "Future[list[Outcome]]"]
    cores: Callable[[], int]
    jobs_per_core: int = 2  # one to run and one waiting, so that a worker never idles


def choose_pool(
    study: Prepared, workers: int | None, scheduler: str | None, notify: Callable[[str], None]
) -> AbstractContextManager[Pool]:
    """Check the request now; start workers only when the context is entered."""
    import loky

    if workers is not None:
        most = 10**6 if scheduler else _MAX_WORKERS_PER_CORE * loky.cpu_count()
        workers = whole("workers", workers, 1, most)
    if scheduler:
        return _cluster(_parcel(study), scheduler, workers)
    workers = workers or loky.cpu_count()
    if workers > 1:
        try:
            return _local(_parcel(study), workers)
        except TypeError as error:
            notify(f"Running on one core, because {error}")
    return _here(study.bench)


@contextmanager
def _here(bench: Bench) -> Iterator[Pool]:
    def submit(job: Job) -> "Future[list[Outcome]]":
        future: Future[list[Outcome]] = Future()
        future.set_result(bench.run(job))
        return future

    with _worker.one_core():
        yield Pool(submit, cores=lambda: 1, jobs_per_core=1)


@contextmanager
def _local(parcel: _worker.Parcel, workers: int) -> Iterator[Pool]:
    import loky

    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    their_end, our_end = multiprocessing.Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        workers,
        initializer=_worker.start_local,
        initargs=(parcel, their_end),
        env=_worker.ONE_THREAD,
    )
    with their_end, our_end:
        try:
            yield Pool(partial(executor.submit, _worker.work), cores=lambda: workers)
        except BrokenExecutor as error:
            raise ChildProcessError(
                "a worker died: a receiver crashed, or memory ran out. Run again to resume"
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(parcel: _worker.Parcel, address: str, workers: int | None) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ImportError('a scheduler needs Dask: pip install ".[cluster]" in the clone') from None

    with Client(address, set_as_default=False, timeout=_CONNECT_SECONDS) as client:
        # The scheduler can redo a task, whereas scattered data dies with the worker that holds it.
        shared = client.submit(partial(_worker.Parcel, *parcel), pure=False)

        @lru_cache(maxsize=1)
        def cores(second: int) -> int:
            threads = sum(client.nthreads().values())
            return min(threads, workers or threads)

        try:
            yield Pool(
                submit=lambda job: client.submit(_worker.work, job, shared, pure=False),
                cores=lambda: cores(int(time.monotonic())),
                jobs_per_core=1 if workers else 2,
            )
        except KilledWorker as error:
            raise ChildProcessError("one job has killed several workers in turn") from error
        except CancelledError as error:
            raise ConnectionError(
                f"lost the scheduler at {address}. Run again to resume"
            ) from error
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(shared)  # and with it, every job that is still waiting
                    client.run(_worker.leave, parcel.run_id, on_error="ignore")


def _parcel(study: Prepared) -> _worker.Parcel:
    """Users' modules go by value, so that workers run the very code that was fingerprinted."""
    modules = [sys.modules[name] for name in study.user_modules if name in sys.modules]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        pickled = _pickled(study.bench)
    except TypeError:
        pickled = None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    # A module that holds a handle or a lock can still be imported by each worker.
    pickled = pickled or _pickled(study.bench)
    return _worker.Parcel(uuid.uuid4().hex, _worker.engine_digest(), study.plugins, pickled)


def _pickled(bench: Bench) -> bytes:
    try:
        return cloudpickle.dumps(bench)
    except Exception as error:
        raise TypeError(f"a receiver cannot be sent to workers ({error}); use a factory") from error
