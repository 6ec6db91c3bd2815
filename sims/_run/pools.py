"""The three places that jobs run: this process, local processes, and a Dask cluster."""

import multiprocessing
import uuid
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import cloudpickle

from sims._common.checks import whole
from sims._common.text import notify
from sims._data.store import Outcome
from sims._run import worker
from sims._run.prepare import Prepared
from sims._run.schedule import Job, Pool
from sims._run.simulation import Simulation
from sims._study.importing import user_modules

_MAX_WORKERS_PER_CORE = 8


def choose_pool(
    study: Prepared, workers: int | None, scheduler: str | None
) -> AbstractContextManager[Pool]:
    """Check the request now; start workers only when the context is entered."""
    import loky

    if workers is not None:
        most = 10**6 if scheduler else _MAX_WORKERS_PER_CORE * loky.cpu_count()
        workers = whole("workers", workers, 1, most)
    if scheduler:
        return _cluster(_payload(study), scheduler, workers)
    workers = workers or loky.cpu_count()
    if workers > 1:
        try:
            return _local(_payload(study), workers)
        except TypeError as error:
            notify(f"Running on one core, because {error}")
    return _here(study.simulation)


@contextmanager
def _here(simulation: Simulation) -> Iterator[Pool]:
    def submit(job: Job) -> "Future[list[Outcome]]":
        future: Future[list[Outcome]] = Future()
        future.set_result(simulation.run(job))
        return future

    with worker.one_core():
        yield Pool(submit, cores=lambda: 1, jobs_per_core=1)


@contextmanager
def _local(payload: worker.Payload, workers: int) -> Iterator[Pool]:
    import loky

    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    their_end, our_end = multiprocessing.Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        workers,
        initializer=worker.start_local,
        initargs=(payload, their_end),
        env=worker.ONE_THREAD,
    )
    with their_end, our_end:
        try:
            yield Pool(partial(executor.submit, worker.work_locally), cores=lambda: workers)
        except BrokenExecutor as error:
            raise ChildProcessError(
                "a worker died: a receiver crashed, or memory ran out. Run again to resume"
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


def _cluster(
    payload: worker.Payload, address: str, workers: int | None
) -> AbstractContextManager[Pool]:
    try:
        from sims._run.cluster import cluster_pool
    except ImportError:
        raise ImportError('a scheduler needs Dask: pip install ".[cluster]" in the clone') from None
    return cluster_pool(payload, address, workers)


def _payload(study: Prepared) -> worker.Payload:
    """Users' modules go by value, so that workers run the very code that was fingerprinted."""
    modules = user_modules()
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        pickled = _pickled(study.simulation)
    except TypeError:
        pickled = None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    # A module that holds a handle or a lock can still be imported by each worker.
    pickled = pickled or _pickled(study.simulation)
    return worker.Payload(uuid.uuid4().hex, worker.required_versions(), study.modules, pickled)


def _pickled(simulation: Simulation) -> bytes:
    try:
        return cloudpickle.dumps(simulation)
    except Exception as error:
        raise TypeError(f"a plug-in cannot be sent to workers ({error}); use a factory") from error
