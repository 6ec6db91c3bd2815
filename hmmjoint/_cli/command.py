"""The options of `python -m hmmjoint detect`, and the order of its steps."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from hmmjoint._engine.outliers import ScaleMismatch
from hmmjoint._learning.checking.evidence import Mismatch
from hmmjoint._model.link import Link
from hmmjoint._model.link_file import read_table
from hmmjoint._recording import detection, link_text, output
from hmmjoint._recording.load import load_recording
from hmmjoint._recording.plot import PLOT_SUFFIXES, plot_track

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _file(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="The recording")


def _link(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="The link: what is left out is fitted")


@app.callback()
def _commands() -> None:
    """Joint detection and channel tracking on fading channels."""


@app.command()
def detect(
    file: Annotated[Path, typer.Argument(help=".npy, .npz, .mat, SigMF or raw samples.")],
    out: Annotated[Path | None, typer.Option(help="Write the posterior: .npz or .mat.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the channel: .png, .pdf or .svg.")] = None,
    check: Annotated[bool, typer.Option(help="Refuse data that doesn't fit the link.")] = True,
    antennas: Annotated[int | None, _file("Default: what the file shows, or 1.")] = None,
    frame_length: Annotated[int | None, _file("Symbols in a frame. Default: one frame.")] = None,
    offset: Annotated[
        int, _file("Symbols before the first pilot.", "--offset", "--pilot-offset")
    ] = 0,
    frames: Annotated[int | None, _file("Keep only so many frames.")] = None,
    carrier_offset: Annotated[float, _file("To remove, in cycles per symbol.")] = 0.0,
    variable: Annotated[str | None, _file("Which array of a .npz or .mat file.")] = None,
    dtype: Annotated[str | None, _file("Of a raw file: int16, uint8, complex128...")] = None,
    link_path: Annotated[Path | None, _link("TOML, as this command prints it.", "--link")] = None,
    pilot_period: Annotated[int | None, _link("Symbols from pilot to pilot. Default: 4.")] = None,
    constellation: Annotated[
        str | None, _link("BPSK (default), QPSK, 8-PSK, 16-QAM or 64-QAM.")
    ] = None,
    snr_db: Annotated[float | None, _link("Desired power over noise.")] = None,
    sir_db: Annotated[float | None, _link("Desired over interferer power; inf for none.")] = None,
    correlation: Annotated[float | None, _link("Of the fading, from symbol to symbol.")] = None,
    doppler: Annotated[float | None, _link("Of Jakes fading, in cycles per symbol.")] = None,
) -> None:
    """Detect the bits in a recording of one sample per symbol, and print its link as TOML."""
    if out is not None:
        output.check_target("--out", out, output.RESULT_SUFFIXES, file)
    if plot is not None:
        output.check_target("--plot", plot, PLOT_SUFFIXES, file)
    options = {"antennas": antennas, "pilot_period": pilot_period, "constellation": constellation}
    numbers = {"snr_db": snr_db, "sir_db": sir_db, "correlation": correlation, "doppler": doppler}
    table = Link.override(
        read_table(link_path) if link_path else {},
        {key: value for key, value in {**options, **numbers}.items() if value is not None},
    )
    received = load_recording(
        file,
        table.get("antennas"),
        frame_length=frame_length,
        offset=offset,
        carrier_offset=carrier_offset,
        n_frames=frames,
        variable=variable,
        dtype=dtype,
    )
    if out is not None:
        output.check_room(out, received.size)
    like, fixed = link_text.partial_link(table | {"antennas": received.shape[-1]})
    with _progress():
        found = detection.detect(received, like, fixed=fixed, check=check)
    if check and not found.fit.confirmed:
        _say("note: the recording is too short or weak to confirm the pilots")
    posterior, text = found.posterior, link_text.fitted_text(found.fit)
    with ExitStack() as drafts:
        if out is not None:
            output.write_result(drafts.enter_context(output.replacing(out)), posterior, text)
        if plot is not None:
            plot_track(drafts.enter_context(output.replacing(plot)), posterior, file.name)
    print(f"{text}\n{link_text.summary(found)}")


@contextmanager
def _progress() -> Iterator[None]:
    """On a terminal, show the step that is under way and the time so far."""
    from rich import progress
    from rich.console import Console

    console, log = Console(stderr=True), logging.getLogger("hmmjoint")
    columns = progress.SpinnerColumn(), progress.TimeElapsedColumn(), "{task.description}"
    console.quiet = not console.is_terminal  # disabled alone, an older rich prints a blank line
    display = progress.Progress(*columns, console=console, transient=True, disable=console.quiet)
    task = display.add_task("")

    class Steps(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            display.update(task, description=record.getMessage(), refresh=True)

    with display, ExitStack() as undo:
        undo.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        log.addHandler(handler := Steps())
        undo.callback(log.removeHandler, handler)
        yield


def _say(message: str) -> None:
    print(" ".join(message.split()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    """Run the command line. A user's mistake is one line on stderr and a non-zero status."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        return app(arguments, prog_name="python -m hmmjoint", standalone_mode=False) or 0
    except typer.TyperException as error:
        _say(f"error: {error.format_message()}")
        return 2
    except Mismatch as error:
        _say(f"error: {error} (--no-check skips this)")
    except ScaleMismatch as error:
        _say(f"error: {error.finding}. Leave the powers out of the link to have them fitted")
    except MemoryError:
        _say("error: not enough memory for this recording: split it into shorter files")
    except (ValueError, TypeError, OSError, ImportError) as error:
        _say(f"error: {error}")
    return 1
