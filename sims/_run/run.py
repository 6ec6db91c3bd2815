"""Run a study: hand out jobs, store what comes back, and write the report."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from filelock import FileLock, Timeout

from sims._common.text import notify
from sims._data.store import Outcome, Store
from sims._report.results import Results
from sims._run.dependencies import Dependencies
from sims._run.pools import choose_pool
from sims._run.prepare import prepared
from sims._run.progress import Watcher, watching
from sims._run.resume import resumed
from sims._run.schedule import Job, Pool, Schedule
from sims._study.study import Study

_POLL_SECONDS = 0.25


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. With `out`, what was counted is saved too.

    Attributes
    ----------
    results : Results
        What was counted so far.
    """

    def __init__(self, results: Results) -> None:
        super().__init__("the results so far are in this exception's `results`")
        self.results = results


def run(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results:
    """Run a study, or the part of it that `out` does not hold yet.

    The counts depend on the study alone: not on the workers, nor on any interruption. Before
    stored counts are reused, one block of each row is run again, and must give the same scores.

    Parameters
    ----------
    study : Study or path of a study file
    out : folder, optional
        Receives the counts as they come, then the tables and figures.
    workers : int, optional
        Cores to use in all; by default, every one. With 1, receivers run in this process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.
    progress : bool
        Whether to show progress on stderr.

    Returns
    -------
    Results

    Raises
    ------
    Interrupted
        On Ctrl-C, after writing the report.
    """
    if not isinstance(study, Study | str | os.PathLike):
        raise TypeError(f"study must be a Study or a path, got {type(study).__name__}")
    study = study if isinstance(study, Study) else Study.from_toml(study)
    folder = None if out is None else Path(out)
    with prepared(study) as ready:
        workplace = choose_pool(ready, workers, scheduler)
        with _locked(folder):
            store, plan = Store(folder, writing=True), None
            try:
                with workplace as pool:
                    plan = resumed(ready.plan, store, pool)
                    store.begin(plan)
                    schedule = Schedule(plan, store)
                    with watching(progress and not schedule.finished) as watch:
                        _drive(schedule, pool, watch, ready.dependencies)
            except KeyboardInterrupt:
                if plan is None:  # nothing stored has been checked yet, so nothing is counted
                    raise Interrupted(Results(ready.plan, Store(None, writing=True))) from None
                # Count again from the store, as the interrupt may have split an update.
                raise Interrupted(_concluded(Results(plan, store), store, folder)) from None
            return _concluded(Results(plan, store, schedule.accumulators), store, folder)


def _drive(schedule: Schedule, pool: Pool, watch: Watcher, dependencies: Dependencies) -> None:
    running: dict[Future[list[Outcome]], Job] = {}
    done: SimpleQueue[Future[list[Outcome]]] = SimpleQueue()
    while not schedule.finished:
        watch(schedule, pool.cores())
        room = max(pool.cores(), 1) * pool.jobs_per_core
        while len(running) < room and (job := schedule.next_job()):
            future = pool.submit(job)
            running[future] = job
            future.add_done_callback(done.put)
        try:
            future = done.get(timeout=_POLL_SECONDS)
        except Empty:
            continue
        dependencies.check_unchanged()
        schedule.complete(running.pop(future), future.result())
    watch(schedule, max(pool.cores(), 1))


def _concluded(results: Results, store: Store, folder: Path | None) -> Results:
    store.record_plan()
    if folder:
        results.export(folder)
    for hint in results.hints:
        notify(hint)
    return results


@contextmanager
def _locked(folder: Path | None) -> Iterator[None]:
    """Hold a folder for one run. The system lets go of the lock when the process ends."""
    if folder is None:
        yield
        return
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        lock.acquire()
    except Timeout:
        raise BlockingIOError(f"another run is using {folder}") from None
    except OSError as error:
        raise type(error)(f"cannot write to the folder {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
