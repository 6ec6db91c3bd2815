"""The command line: python -m entropy."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from entropy._channel.named import awgn, bec, bsc, z_channel
from entropy._cli.matrix_file import read_model
from entropy._cli.report import as_json, as_text, write_csv
from entropy._core.checks import Number, at_most, with_complement
from entropy._core.result import Estimate
from entropy._quantities.capacity import gilbert_elliott_capacity, isi_information_rate
from entropy._quantities.rate import rate
from entropy._quantities.sweep import MAX_CELLS, sweep

app = typer.Typer(
    help="Entropy rates of hidden Markov processes, each with a bracket around it.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SWEEPS = "A list a,b,c or a range START:STOP:COUNT[:log] sweeps it."


def _option(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, **more)


Epsilon = Annotated[str, _option(f"The chain's flip probability. {SWEEPS}", metavar="VALUES")]
Tolerance = Annotated[float | None, _option("The width of bracket to reach.")]
Unit = Annotated[str, _option("bits or nats.")]
Method = Annotated[str, _option("auto, or one of the paper's: linear, iterative, qp.")]
Samples = Annotated[int | None, _option("Grid cells for the paper's methods; 800 by default.")]
Digits = Annotated[int | None, _option("Prove this many decimal places.")]
Seed = Annotated[int, _option("Seeds the sampling that more than two states need.")]
Effort = Annotated[float, _option("Scales the sampling budget of about four seconds.")]
Json = Annotated[bool, _option("Print JSON.", "--json")]
Csv = Annotated[Path | None, _option("Write a sweep here, not to stdout.", "--csv", "--out")]
Plot = Annotated[Path | None, _option("Draw the sweep into this .png, .pdf or .svg.")]


@dataclass(frozen=True)
class _Family:
    """A channel with one parameter."""

    channel: Callable[[Any], Any]
    parameter: str
    meaning: str


def _add_two_state_command(name: str, summary: str, family: _Family) -> None:
    flag = "--" + family.parameter.replace("_", "-")

    @app.command(name, help=summary)
    def command(
        epsilon: Epsilon,
        level: Annotated[str, _option(f"{family.meaning} {SWEEPS}", flag, metavar="VALUES")],
        tolerance: Tolerance = None,
        unit: Unit = "bits",
        method: Method = "auto",
        samples: Samples = None,
        digits: Digits = None,
        json: Json = False,
        table: Csv = None,
        plot: Plot = None,
    ) -> None:
        epsilons, levels = _values("--epsilon", epsilon), _values(flag, level)
        at_most("cells", len(epsilons) * len(levels), MAX_CELLS)
        for value in epsilons:
            with_complement("--epsilon", value)
        channels = [_named(flag, family.channel, value) for value in levels]
        options: dict[str, Any] = {"tolerance": tolerance, "unit": unit, "digits": digits}
        options |= {"method": method, "samples": samples}
        if len(epsilons) == len(levels) == 1 and not (table or plot):
            _show(rate(epsilons[0], channels[0], **options), json)
        elif json:
            raise ValueError("--json is for one result; a sweep is written as CSV")
        else:
            _sweep({"epsilon": epsilons, family.parameter: levels}, channels, options, table, plot)


for _name, _summary, _family in (
    ("bsc", "the binary symmetric", _Family(bsc, "delta", "The crossover probability.")),
    ("bec", "the erasure", _Family(bec, "delta", "The erasure probability.")),
    ("z", "the Z", _Family(z_channel, "delta", "The probability that state 1 is read as 0.")),
    ("awgn", "the real Gaussian", _Family(awgn, "snr_db", "The SNR, 3 dB above Es/N0.")),
):
    _add_two_state_command(_name, f"A two-state chain through {_summary} channel.", _family)


@app.command()
def hmm(
    transition: Annotated[Path, _option("The transition matrix, as text or .npy.")],
    emission: Annotated[Path, _option("The emission matrix, with a row per state.")],
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    method: Method = "auto",
    samples: Samples = None,
    digits: Digits = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
) -> None:
    """Any finite model, from its two matrices."""
    source, channel, notes = read_model(transition, emission)
    options: dict[str, Any] = {"method": method, "samples": samples, "digits": digits}
    result = rate(
        source, channel, tolerance=tolerance, unit=unit, rng=seed, effort=effort, **options
    )
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    _show(result, json)


@app.command()
def gilbert_elliott(
    to_bad: Annotated[float, _option("The probability of leaving the good state.")],
    to_good: Annotated[float, _option("The probability of leaving the bad state.")],
    error_good: Annotated[float, _option("The crossover probability in the good state.")],
    error_bad: Annotated[float, _option("The crossover probability in the bad state.")],
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    json: Json = False,
) -> None:
    """The capacity of a Gilbert-Elliott channel."""
    channel = to_bad, to_good, error_good, error_bad
    _show(gilbert_elliott_capacity(*channel, tolerance=tolerance, unit=unit), json, "capacity")


@app.command()
def isi(
    taps: Annotated[str, _option("The impulse response, such as 1,-1; scaled to unit energy.")],
    snr_db: Annotated[float, _option("The SNR, 3 dB above Es/N0.")],
    epsilon: Annotated[float | None, _option("The flip probability of a Markov input.")] = None,
    alphabet: Annotated[str, _option("The input symbols; scaled to unit power.")] = "1,-1",
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
) -> None:
    """The information rate under intersymbol interference."""
    response, symbols = _values("--taps", taps), _values("--alphabet", alphabet)
    options = {"tolerance": tolerance, "unit": unit, "rng": seed, "effort": effort}
    result = isi_information_rate(response, snr_db, source=epsilon, alphabet=symbols, **options)
    _show(result, json, "information rate")


@app.command()
def figures(out: Annotated[Path, _option("The folder to write to.")]) -> None:
    """The figures of the paper and the talk."""
    from entropy._cli.plots import save_figures

    for path in save_figures(out):
        print(path)


def _values(flag: str, text: str) -> list[Number]:
    """A number, a list or a range. Typed numbers stay exact, for --digits."""
    try:
        if ":" not in text:
            return [Fraction(part) if "/" in part else _decimal(part) for part in text.split(",")]
        start, stop, count, *scale = text.split(":")
        space: Any = {(): np.linspace, ("log",): np.geomspace}[tuple(scale)]
        if not 2 <= int(count) <= MAX_CELLS:
            raise ValueError(count)
        with np.errstate(all="raise"):
            points = space(float(start), float(stop), int(count))
        return [float(f"{point:.14g}") for point in points]
    except (ValueError, ArithmeticError, KeyError):
        raise ValueError(
            f"{flag} takes a number, a list a,b,c, or a range START:STOP:COUNT[:log] with a COUNT "
            f"from 2 to {MAX_CELLS:,}; got {text!r}"
        ) from None


def _decimal(text: str) -> Number:
    """The shortest form that loses nothing."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _named(flag: str, channel: Callable[[Any], Any], value: Number) -> Any:
    try:
        return channel(value)
    except ValueError as error:
        raise ValueError(f"{flag}: {error}") from error


def _show(result: Estimate, json: bool, name: str = "entropy rate") -> None:
    print(as_json(result) if json else as_text(result, name))


def _sweep(
    parameters: dict[str, list[Number]],
    channels: list[Any],
    options: dict[str, Any],
    table: Path | None,
    plot: Path | None,
) -> None:
    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot must end in .png, .pdf or .svg, got {plot}")
    for path in filter(None, (table, plot)):
        path.parent.mkdir(parents=True, exist_ok=True)
    grid = sweep(parameters["epsilon"], channels, **options)
    if np.isnan(grid.value).all():
        raise ValueError(grid.reason.flat[0])
    with table.open("w", newline="") if table else nullcontext(sys.stdout) as file:
        write_csv(grid, parameters, file)
    if failed := np.isnan(grid.value).sum():
        print(f"note: {failed} cells have no answer; see the reason column", file=sys.stderr)
    if plot:
        from entropy._cli.plots import Axis, sweep_figure

        axes = (Axis(name, np.array(values, float)) for name, values in parameters.items())
        sweep_figure(grid, *axes).savefig(plot)


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and turn any error in its input into one line on stderr."""
    given = sys.argv[1:] if arguments is None else arguments
    try:
        return app(given or ["--help"], prog_name="python -m entropy", standalone_mode=False) or 0
    except (ValueError, TypeError, OSError, ImportError) as error:
        message = str(error)
    except typer.TyperException as error:
        message = error.format_message()
    print("error:", *message.split(), file=sys.stderr)
    return 2
