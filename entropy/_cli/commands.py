"""The command line: python -m entropy."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from entropy._channel.finite_state import gilbert_elliott_channel, isi_channel
from entropy._cli.answering import Output, answer
from entropy._cli.arguments import (
    MEMORYLESS,
    Swept,
    channel_of,
    constraint_of,
    family,
    file_of,
    flip_probabilities,
    numbers,
    rows_for,
    source_of,
    whole_numbers,
)
from entropy._cli.matrix_file import HISTORIES, SQUARE
from entropy._quantities.best_input import best_markov_input
from entropy._quantities.decision_errors import decision_errors
from entropy._quantities.information_rate import information_rate
from entropy._quantities.rate import rate
from entropy._quantities.relative_rate import relative_rate

app = typer.Typer(
    help="Entropy and information rates of hidden Markov processes, each with a bracket around it.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SWEEPS = "A list a,b,c or a range START:STOP:COUNT[:log] sweeps it."


def _option(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, **more)


def _swept(text: str, *names: str) -> Any:
    return _option(f"{text} {SWEEPS}", *names, metavar="VALUES")


Source = Annotated[str, _option(f"A transition matrix's file, or a flip probability. {SWEEPS}")]
Emission = Annotated[
    str | None,
    _option(
        "An emission matrix's file, or bsc=P, bec=P, z=P or awgn=SNR_DB. Without it the chain is "
        f"seen whole. {SWEEPS}"
    ),
]
Channel = Annotated[
    str,
    _option(
        "ising, trapdoor, bsc=P, bec=P, z=P, awgn=SNR_DB, 'isi taps=1,-1 snr_db=0', "
        "'gilbert-elliott to_bad=P to_good=P error_good=P error_bad=P', the file of a matrix with "
        f"a row per input, or an .npy of law[state, input, output, next_state]. {SWEEPS}"
    ),
]
Tolerance = Annotated[float | None, _option("The width of bracket to reach.")]
Unit = Annotated[str, _option("bits or nats.")]
Method = Annotated[str, _option("auto, or one of the paper's: linear, iterative, qp.")]
Samples = Annotated[int | None, _option("Grid cells for the paper's methods; 800 by default.")]
Digits = Annotated[int | None, _option("Prove this many decimal places.")]
Seed = Annotated[int, _option("Seeds any sampling.")]
Effort = Annotated[float, _option("Scales the time allowed.")]
Json = Annotated[bool, _option("Print JSON.", "--json")]
Csv = Annotated[Path | None, _option("Write a sweep here, not to stdout.", "--csv", "--out")]
Plot = Annotated[Path | None, _option("Draw the sweep into this .png, .pdf or .svg.")]


def _add_two_state_command(name: str, summary: str, parameter: str, meaning: str) -> None:
    flag = "--" + parameter.replace("_", "-")

    @app.command(name, help=f"The entropy rate through {summary} channel.")
    def command(
        epsilon: Annotated[str, _swept("The two-state chain's flip probability.")],
        level: Annotated[str, _swept(meaning, flag)],
        tolerance: Tolerance = None,
        unit: Unit = "bits",
        method: Method = "auto",
        samples: Samples = None,
        digits: Digits = None,
        json: Json = False,
        table: Csv = None,
        plot: Plot = None,
    ) -> None:
        channels = Swept(MEMORYLESS[name], {parameter: numbers(flag, level)})
        arguments = [flip_probabilities("--epsilon", epsilon), channels.checked(flag)]
        options = {"tolerance": tolerance, "unit": unit, "digits": digits}
        output = Output(json, table, plot)
        answer("entropy rate", rate, arguments, output, method=method, samples=samples, **options)


_add_two_state_command("bsc", "the binary symmetric", "delta", "The crossover probability.")
_add_two_state_command("bec", "the erasure", "delta", "The erasure probability.")
_add_two_state_command("z", "the Z", "delta", "The probability that state 1 is read as 0.")
_add_two_state_command("awgn", "the real Gaussian", "snr_db", "The SNR, 3 dB above Es/N0.")


@app.command()
def hmm(
    transition: Annotated[
        Path,
        _option("The transition matrix as text or .npy, or an .npy of labelled[y, state, next]."),
    ],
    emission: Annotated[
        Path | None, _option("The emission matrix, with a row per state; none for a plain chain.")
    ] = None,
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    method: Method = "auto",
    samples: Samples = None,
    digits: Digits = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
) -> None:
    """The entropy rate of any finite model, from its matrices."""
    source = file_of(transition, SQUARE)
    arguments = [source, file_of(emission, rows_for(source))]
    options = {"method": method, "samples": samples, "digits": digits, "tolerance": tolerance}
    output = Output(json, None, None)
    answer("entropy rate", rate, arguments, output, unit=unit, rng=seed, effort=effort, **options)


@app.command()
def information(
    channel: Channel,
    source: Annotated[
        str | None,
        _option(
            "The input: a flip probability, or the file of a matrix with a row per history. It is "
            f"independent and uniform by default. {SWEEPS}"
        ),
    ] = None,
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
    table: Csv = None,
    plot: Plot = None,
) -> None:
    """The information rate from a channel's input to output."""
    arguments = [channel_of("--channel", channel), source_of("--source", source, HISTORIES)]
    options = {"tolerance": tolerance, "unit": unit, "rng": seed, "effort": effort}
    answer("information rate", information_rate, arguments, Output(json, table, plot), **options)


@app.command()
def best_input(
    channel: Channel,
    order: Annotated[
        str | None, _swept("The input's order; 1, or what the constraint needs.")
    ] = None,
    run_length: Annotated[
        str | None, _option("From D to K zeros between ones.", metavar="D[,K]")
    ] = None,
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
    table: Csv = None,
    plot: Plot = None,
) -> None:
    """The best Markov input: a lower bound on capacity."""
    orders = Swept.over("order", whole_numbers("--order", order)) if order else Swept.fixed(None)
    arguments = [channel_of("--channel", channel), orders, Swept.fixed(constraint_of(run_length))]
    options = {"tolerance": tolerance, "unit": unit, "rng": seed, "effort": effort}
    output = Output(json, table, plot)
    answer("lower bound on capacity", best_markov_input, arguments, output, **options)


@app.command()
def relative(
    source: Source,
    other_source: Annotated[str, _option("The second model's source.")],
    channel: Emission = None,
    other_channel: Annotated[str | None, _option("The second model's channel.")] = None,
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
    table: Csv = None,
    plot: Plot = None,
) -> None:
    """The relative entropy rate D(model || other model)."""
    first, second = source_of("--source", source), source_of("--other-source", other_source)
    model = Swept.tuple_of(first, channel_of("--channel", channel, first))
    other = Swept.tuple_of(second, channel_of("--other-channel", other_channel, second))
    arguments = [model, other.renamed("other_")]
    options = {"tolerance": tolerance, "unit": unit, "rng": seed, "effort": effort}
    answer("relative entropy rate", relative_rate, arguments, Output(json, table, plot), **options)


@app.command()
def errors(
    source: Source,
    channel: Emission = None,
    tolerance: Tolerance = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
    table: Csv = None,
    plot: Plot = None,
) -> None:
    """The least errors of prediction, filtering and smoothing."""
    chain = source_of("--source", source)
    arguments = [chain, channel_of("--channel", channel, chain)]
    options = {"tolerance": tolerance, "rng": seed, "effort": effort}
    answer("least error", decision_errors, arguments, Output(json, table, plot), **options)


@app.command()
def gilbert_elliott(
    to_bad: Annotated[str, _swept("The probability of leaving the good state.")],
    to_good: Annotated[str, _swept("The probability of leaving the bad state.")],
    error_good: Annotated[str, _swept("The crossover probability in the good state.")],
    error_bad: Annotated[str, _swept("The crossover probability in the bad state.")],
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    json: Json = False,
    table: Csv = None,
    plot: Plot = None,
) -> None:
    """The capacity of a Gilbert-Elliott channel."""
    texts = {"to_bad": to_bad, "to_good": to_good, "error_good": error_good, "error_bad": error_bad}
    arguments, output = [family(gilbert_elliott_channel, texts)], Output(json, table, plot)
    answer("capacity", information_rate, arguments, output, tolerance=tolerance, unit=unit)


@app.command()
def isi(
    taps: Annotated[str, _option("The impulse response, such as 1,-1; scaled to unit energy.")],
    snr_db: Annotated[str, _swept("The SNR, 3 dB above Es/N0.")],
    epsilon: Annotated[str | None, _swept("The flip probability of a Markov input.")] = None,
    alphabet: Annotated[str, _option("The input symbols; scaled to unit power.")] = "1,-1",
    tolerance: Tolerance = None,
    unit: Unit = "bits",
    seed: Seed = 0,
    effort: Effort = 1.0,
    json: Json = False,
    table: Csv = None,
    plot: Plot = None,
) -> None:
    """The information rate under intersymbol interference."""
    channels = family(isi_channel, {"taps": taps, "snr_db": snr_db, "alphabet": alphabet})
    arguments = [channels, flip_probabilities("--epsilon", epsilon)]
    options = {"tolerance": tolerance, "unit": unit, "rng": seed, "effort": effort}
    answer("information rate", information_rate, arguments, Output(json, table, plot), **options)


@app.command()
def figures(out: Annotated[Path, _option("The folder to write to.")]) -> None:
    """The figures of the paper and the talk."""
    from entropy._cli.plots import save_figures

    for path in save_figures(out):
        print(path)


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
