"""The command line. Commands import what they use, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import sims
from sims._study import files

app = typer.Typer(
    help="Monte Carlo studies of receivers. Running a command again resumes it.",
    add_completion=False,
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


@app.command()
def demo(out: Out = _RESULTS, workers: Workers = None, scheduler: Scheduler = None) -> None:
    """Compare BP with linear estimation, in under a minute."""
    _run_and_show(sims.Study.shipped("demo"), out, workers, scheduler)


@app.command()
def figures(
    out: Out = _RESULTS,
    workers: Workers = None,
    scheduler: Scheduler = None,
    max_frames: Annotated[
        int | None, typer.Option(help="Frames per point at most, for a quick draft.")
    ] = None,
) -> None:
    """Draw every figure of the talk's Part II, to print quality."""
    from sims._talk.gallery import draw_gallery

    names = draw_gallery(out, max_frames, workers=workers, scheduler=scheduler)
    print(f"Wrote {', '.join(names)} to {out}, as PNG and PDF.")


@app.command()
def run(
    study: Annotated[Path, typer.Argument(help="A TOML file, or the name of a shipped study.")],
    out: Out = _RESULTS,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study."""
    if not study.is_file() and str(study) in files.shipped_names():
        study = files.shipped_path(str(study))
    _run_and_show(study, out, workers, scheduler)


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="The --out of a run.")]) -> None:
    """Make the tables and figures again, from what is stored."""
    results = sims.load(folder)
    print(results)
    results.export(folder)


@app.command()
def studies(name: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the shipped studies, or print one to start your own from."""
    if name:
        print(files.shipped_path(name).read_text(encoding="utf-8"), end="")
    else:
        print(
            "\n".join(f"{name:22}{files.shipped_summary(name)}" for name in files.shipped_names())
        )


def _run_and_show(
    study: "sims.Study | Path", out: Path, workers: int | None, scheduler: str | None
) -> None:
    from sims import Interrupted  # not in the handler, which Ctrl-C may reach mid-import

    try:
        results = sims.run(study, out, workers=workers, scheduler=scheduler)
    except Interrupted as interrupt:
        print(interrupt.results)
        raise  # Typer then exits with status 130
    print(f"{results}\n\nThe tables and figures are in {out}.")


def main(arguments: list[str]) -> int:
    """A mistake is one line on stderr and a non-zero status."""
    try:
        return app(arguments or ["--help"], prog_name="python -m sims", standalone_mode=False) or 0
    except typer.TyperException as error:
        message, status = error.format_message(), 2
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        message, status = str(error) or type(error).__name__, 1
    print("error:", *message.split(), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
