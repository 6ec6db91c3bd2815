"""Running jobs on the workers of a Dask scheduler."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial

from distributed import CancelledError, Client, KilledWorker, Worker, WorkerPlugin

from sims import _worker
from sims._schedule import Pool

_CONNECT_SECONDS = 10


class _Delivery(WorkerPlugin):
    """Gives the parcel to every worker, including those that join or restart later.

    Scattered data would die with the worker that held it, and would draw all jobs to that worker.
    """

    def __init__(self, parcel: _worker.Parcel) -> None:
        self.parcel, self.name = parcel, f"sims-{parcel.run_id}"

    def setup(self, worker: Worker) -> None:
        _worker.receive(self.parcel)

    def teardown(self, worker: Worker) -> None:
        _worker.forget(self.parcel.run_id)


@contextmanager
def cluster_pool(parcel: _worker.Parcel, address: str, workers: int | None) -> Iterator[Pool]:
    """Dask itself runs a job again if its worker dies."""
    with Client(address, set_as_default=False, timeout=_CONNECT_SECONDS) as client:

        @lru_cache(maxsize=1)
        def cores(second: int) -> int:
            threads = sum(client.nthreads().values())
            return min(threads, workers or threads)

        delivery = _Delivery(parcel)
        client.register_plugin(delivery)
        try:
            yield Pool(
                submit=partial(client.submit, _worker.work, parcel.run_id, pure=False),
                cores=lambda: cores(int(time.monotonic())),
                jobs_per_core=1 if workers else 2,
            )
        except KilledWorker as error:
            message = "workers keep dying: a receiver may crash them. Run again to resume"
            raise ChildProcessError(message) from error
        except (CancelledError, OSError) as error:
            message = f"lost the scheduler at {address}. Run again to resume"
            raise ConnectionError(message) from error
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.unregister_worker_plugin(delivery.name)
