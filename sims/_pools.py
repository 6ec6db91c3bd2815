"""The three places that jobs run: this process, local processes, and a Dask cluster."""

import multiprocessing
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import cloudpickle

from sims import _worker
from sims._bench import Bench
from sims._checks import whole
from sims._prepare import Prepared
from sims._schedule import Job, Pool
from sims._store import Outcome

_MAX_WORKERS_PER_CORE = 8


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
            yield Pool(partial(executor.submit, _worker.work, parcel.run_id), cores=lambda: workers)
        except BrokenExecutor as error:
            raise ChildProcessError(
                "a worker died: a receiver crashed, or memory ran out. Run again to resume"
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


def _cluster(
    parcel: _worker.Parcel, address: str, workers: int | None
) -> AbstractContextManager[Pool]:
    try:
        from sims._dask import cluster_pool
    except ImportError:
        raise ImportError('a scheduler needs Dask: pip install ".[cluster]" in the clone') from None
    return cluster_pool(parcel, address, workers)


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
