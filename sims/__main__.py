"""The command line. Commands import what they use, so that --help is quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import sims
from sims import _shipped

app = typer.Typer(
    help="Monte Carlo studies of receivers. Running a command again resumes it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for counts, tables and figures.")
]
Workers = Annotated[int | None, typer.Option(help="Cores to use in all.  [default: every core]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
_RESULTS = Path("results")
_INTERRUPTED = 130


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        print(getattr(interrupt, "results", "Interrupted."))
        sys.exit(_INTERRUPTED)
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        print("error:", *(str(error) or type(error).__name__).split(), file=sys.stderr)
        sys.exit(1)


@app.command()
@_explained()
def demo(out: Out = _RESULTS, workers: Workers = None, scheduler: Scheduler = None) -> None:
    """Compare BP with linear estimation, in under a minute."""
    _show(sims.run(sims.Study.shipped("demo"), out, workers=workers, scheduler=scheduler), out)


@app.command()
@_explained()
def figures(
    out: Out = _RESULTS,
    workers: Workers = None,
    scheduler: Scheduler = None,
    max_frames: Annotated[
        int | None, typer.Option(help="Frames per point at most, for a quick draft.")
    ] = None,
) -> None:
    """Draw every figure of the talk's Part II, to print quality."""
    from sims._gallery import draw_gallery

    names = draw_gallery(out, max_frames, workers=workers, scheduler=scheduler)
    print(f"Wrote {', '.join(names)} to {out}, as PNG and PDF.")


@app.command()
@_explained()
def run(
    study: Annotated[Path, typer.Argument(help="A TOML file, or the name of a shipped study.")],
    out: Out = _RESULTS,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study."""
    if not study.is_file() and str(study) in _shipped.names():
        study = _shipped.path(str(study))
    _show(sims.run(study, out, workers=workers, scheduler=scheduler), out)


@app.command()
@_explained()
def report(folder: Annotated[Path, typer.Argument(help="The --out of a run.")]) -> None:
    """Make the tables and figures again, from what is stored."""
    results = sims.load(folder)
    print(results)
    results.export(folder)


@app.command()
@_explained()
def studies(name: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the shipped studies, or print one to start your own from."""
    if name:
        print(_shipped.path(name).read_text(encoding="utf-8"), end="")
    else:
        print("\n".join(f"{name:14}{_shipped.summary(name)}" for name in _shipped.names()))


def _show(results: "sims.Results", out: Path) -> None:
    print(f"{results}\n\nThe tables and figures are in {out}.")


if __name__ == "__main__":
    app(prog_name="python -m sims")
