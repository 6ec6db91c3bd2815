"""Progress on stderr: a bar on a terminal, and plain lines in a pipe or a notebook."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from sims._common.text import notify
from sims._run.schedule import Schedule

Watcher = Callable[[Schedule, int], None]

_BAR_SECONDS = (0.25, 0.25)
_LINE_SECONDS = (15.0, 300.0)  # apart at first, and at most; the gap grows with the run


@contextmanager
def watching(shown: bool) -> Iterator[Watcher]:
    """Yields a function to call often, with the schedule and the cores at work."""
    console = Console(stderr=True)
    if not shown:
        yield lambda schedule, cores: None
    elif console.is_terminal and not console.is_jupyter:
        columns = BarColumn(bar_width=None), TextColumn("{task.description}")
        with Progress(*columns, console=console, auto_refresh=False) as bar:
            task = bar.add_task("", total=1)
            yield _throttled(
                _BAR_SECONDS,
                lambda done, text: bar.update(task, completed=done, description=text, refresh=True),
            )
    else:
        yield _throttled(_LINE_SECONDS, lambda done, text: notify(text))


def _throttled(periods: tuple[float, float], show: Callable[[float, str], None]) -> Watcher:
    start, last = time.monotonic(), -math.inf

    def watch(schedule: Schedule, cores: int) -> None:
        nonlocal last
        period = min(max(last - start, periods[0]), periods[1])
        if time.monotonic() - last < period and not schedule.finished:
            return
        last = time.monotonic()
        progress, elapsed = schedule.progress(), last - start
        left = progress.seconds_left / cores if cores else math.nan
        text = f"{progress.finished}/{progress.cells} done, {progress.symbols:.2e} symbols"
        done = 0.0 if math.isnan(left) else 1 - left / (elapsed + left or 1)
        show(done, f"{text}, {_clock(elapsed)} elapsed, {_outlook(left, cores)}")

    return watch


def _outlook(seconds_left: float, cores: int) -> str:
    if not cores:
        return "waiting for workers"
    return "warming up" if math.isnan(seconds_left) else f"{_clock(seconds_left)} left"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9))))
