"""Answer a command's question once, or over a sweep of its parameters."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from entropy._cli.arguments import Swept
from entropy._cli.report import as_json, as_text, write_csv
from entropy._core.result import DecisionErrors
from entropy._quantities.sweep import by_decision, gathered, over_grid


class Output(NamedTuple):
    json: bool
    csv: Path | None
    plot: Path | None


def answer(
    name: str, quantity: Callable[..., Any], arguments: list[Swept], output: Output, **options: Any
) -> None:
    """Call `quantity` on the arguments, and show its result under `name`."""
    build, parameters = Swept.tuple_of(*arguments)

    def solve(*cell: Any, progress: bool | None = False) -> Any:
        return quantity(*build(*cell), **options, progress=progress)

    if prod(map(len, parameters.values())) == 1 and not (output.csv or output.plot):
        result = solve(*(values[0] for values in parameters.values()), progress=None)
        print(as_json(result) if output.json else as_text(result, name))
    else:
        _check(output, parameters)
        _write(name, *over_grid(solve, list(parameters.values()), None), parameters, output)


def _check(output: Output, parameters: dict[str, list[Any]]) -> None:
    """Fail before the work, not after it."""
    if output.json:
        raise ValueError("--json is for one result; a sweep is written as CSV")
    if output.plot and output.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot must end in .png, .pdf or .svg, got {output.plot}")
    if output.plot and not parameters:
        raise ValueError("--plot needs a parameter to draw along")
    for path in filter(None, (output.csv, output.plot)):
        path.parent.mkdir(parents=True, exist_ok=True)


def _write(
    name: str, results: Any, reasons: Any, parameters: dict[str, list[Any]], output: Output
) -> None:
    failed = np.count_nonzero(reasons)
    example = next((result for result in results.flat if result is not None), None)
    if example is None:
        raise ValueError(reasons.flat[0])
    if isinstance(example, DecisionErrors):
        parameters = {"decision": list(example._fields), **parameters}
        results, example = by_decision(results), example.prediction
    grid = gathered(results, np.broadcast_to(reasons, results.shape), example.unit)
    with output.csv.open("w", newline="") if output.csv else nullcontext(sys.stdout) as file:
        write_csv(grid, parameters, type(example), file)
    if failed:
        print(f"note: {failed} cells have no answer; see the reason column", file=sys.stderr)
    if output.plot:
        from entropy._cli.plots import sweep_figure

        sweep_figure(grid, parameters, name).savefig(output.plot)
