"""Running jobs on the workers of a Dask scheduler."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial

from distributed import CancelledError, Client, KilledWorker, Worker, WorkerPlugin

from sims._run.schedule import Pool
from sims._run.worker import Payload, forget, receive, work

_CONNECT_SECONDS = 10


class _PayloadPlugin(WorkerPlugin):
    """Gives the payload to every worker, including those that join or restart later.

    Scattered data would die with the worker that held it, and would draw all jobs to that worker.
    """

    def __init__(self, payload: Payload) -> None:
        self.payload, self.name = payload, f"sims-{payload.run_id}"

    def setup(self, worker: Worker) -> None:
        receive(self.payload)

    def teardown(self, worker: Worker) -> None:
        forget(self.payload.run_id)


@contextmanager
def cluster_pool(payload: Payload, address: str, workers: int | None) -> Iterator[Pool]:
    """Dask itself runs a job again if its worker dies."""
    with Client(address, set_as_default=False, timeout=_CONNECT_SECONDS) as client:

        @lru_cache(maxsize=1)
        def cores(second: int) -> int:
            threads = sum(client.nthreads().values())
            return min(threads, workers or threads)

        plugin = _PayloadPlugin(payload)
        client.register_plugin(plugin)
        try:
            yield Pool(
                submit=partial(client.submit, work, payload.run_id, pure=False),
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
                    client.unregister_worker_plugin(plugin.name)
