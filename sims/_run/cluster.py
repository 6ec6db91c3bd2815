"""Running jobs on the workers of a Dask scheduler.

All that a run puts on the cluster belongs to its futures. Dask drops those when the client goes,
however it goes, so a killed run leaves nothing behind.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any

from distributed import CancelledError, Client, Future, KilledWorker

from sims._run.schedule import Job, Pool
from sims._run.worker import Payload, check_versions, leave, work

_CONNECT_SECONDS = 10
_POLL_SECONDS = 1


class _Dispatcher:
    """Gives each worker a copy of the payload, and each job to the worker with the fewest.

    Jobs that all depended on one copy would queue at the worker that held it.
    """

    def __init__(self, client: Client, payload: Payload) -> None:
        self._client, self._versions = client, payload.versions
        self._threads: dict[Any, int] = {}
        self._polled = -math.inf
        self.threads()
        self._payload = client.submit(copy, payload, pure=False)
        self._copies: dict[str | None, Future] = {None: self._payload}
        self._running: dict[Future, str | None] = {}

    def threads(self) -> dict[Any, int]:
        """Of each worker, by its address."""
        if time.monotonic() - self._polled > _POLL_SECONDS:
            threads = self._client.nthreads()
            if joined := list(threads.keys() - self._threads.keys()):
                self._check(joined)
            self._threads, self._polled = threads, time.monotonic()
        return self._threads

    def _check(self, addresses: list[str]) -> None:
        """Outside any task, since a task that a worker cannot unpack may bring it down."""
        run = self._client.run
        replies = run(check_versions, self._versions, workers=addresses, on_error="return")
        for address, reply in replies.items():
            if isinstance(reply, ImportError):
                raise ImportError(f"the worker at {address} needs hmmjoint installed: {reply}")
            if isinstance(reply, ValueError):
                raise reply

    def submit(self, job: Job) -> Any:
        self._running = {future: at for future, at in self._running.items() if not future.done()}
        jobs, threads = Counter(self._running.values()), self.threads()
        address = min(threads, key=lambda worker: jobs[worker] / threads[worker], default=None)
        # Only a preference, so that Dask runs both again elsewhere if the worker dies.
        place = {"workers": address, "allow_other_workers": bool(address), "pure": False}
        if address not in self._copies:
            self._copies[address] = self._client.submit(copy, self._payload, **place)
        future = self._client.submit(work, self._copies[address], job, **place)
        self._running[future] = address
        return future


@contextmanager
def cluster_pool(payload: Payload, address: str, workers: int | None) -> Iterator[Pool]:
    with Client(address, set_as_default=False, timeout=_CONNECT_SECONDS) as client:
        dispatcher = _Dispatcher(client, payload)

        def cores() -> int:
            threads = sum(dispatcher.threads().values())
            return min(threads, workers or threads)

        try:
            yield Pool(dispatcher.submit, cores, jobs_per_core=1 if workers else 2)
        except KilledWorker as error:
            message = "workers keep dying: a receiver may crash them. Run again to resume"
            raise ChildProcessError(message) from error
        except (CancelledError, OSError) as error:
            message = f"lost the scheduler at {address}. Run again to resume"
            raise ConnectionError(message) from error
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(leave, payload.run_id, on_error="ignore")
