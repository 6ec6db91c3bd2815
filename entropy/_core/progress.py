"""A progress bar on stderr that appears only once a job has proved long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DELAY = 1.0  # seconds


@contextmanager
def progress_bar(description: str, show: bool | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the fraction done. `show=None` means where somebody watches."""
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    due = time.monotonic() + (0 if show else DELAY if show is None and watched else float("inf"))
    bar = None

    def report(fraction: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            bar = Progress(console=console, transient=not show, redirect_stdout=False)
            stack.enter_context(bar).add_task(description, total=1.0)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=fraction)

    with ExitStack() as stack:
        yield report
        if bar is not None:
            report(1.0)
