"""Results as text, JSON and CSV."""

import csv
import json
import math
from dataclasses import asdict
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any, TextIO

import numpy as np

from entropy._core.result import Estimate, Rate
from entropy._quantities.sweep import Sweep

GUARANTEES = {
    "proved": "proved",
    "residual": "residual checked on a fine grid",
    "statistical": "statistical, a 99.9% interval",
}
COLUMNS = (
    *("value", "lower", "upper", "mutual_information", "equivocation", "unit", "differential"),
    *("guarantee", "converged", "method", "error_bound", "decimal", "reason"),
)


def as_json(result: Estimate) -> str:
    """Strict JSON: decimals are strings, to keep their digits, and a void bound is null."""
    fields = {name: value for name, value in asdict(result).items() if value is not None}
    finite = {name: None if value == math.inf else value for name, value in fields.items()}
    return json.dumps(finite, default="{:f}".format, allow_nan=False)


def as_text(result: Estimate, name: str = "entropy rate") -> str:
    """Numbers stop at about the place where the bracket's ends part."""
    places = int(np.clip(1 - math.log10(max(result.upper - result.lower, 1e-15)), 6, 15))

    def shown(value: float, rounding: str = ROUND_HALF_EVEN) -> str:
        return f"{Decimal(value).quantize(Decimal(f'1e-{places}'), rounding, Context(40)):f}"

    value, bounds = (
        shown(result.value),
        (shown(result.lower, ROUND_FLOOR), shown(result.upper, ROUND_CEILING)),
    )
    more = {}
    if isinstance(result, Rate):
        name = f"differential {name}" if result.differential else name
        if result.decimal is not None and result.enclosure is not None:
            value, bounds = (
                f"{result.decimal:f}",
                (f"{result.enclosure[0]:f}", f"{result.enclosure[1]:f}"),
            )
        more["mutual information"] = shown(result.mutual_information)
        more["equivocation"] = shown(result.equivocation)
        if result.error_bound == math.inf:
            more["Theorem 3's bound"] = "void: some output rules a state out"
        elif result.error_bound is not None:
            more["Theorem 3's bound"] = f"{result.error_bound:.3g}"
    rows = {
        name: f"{value} {result.unit} per symbol",
        "bracket": "[{}, {}]".format(*bounds),
        "guarantee": f"{GUARANTEES[result.guarantee]} ({result.method})",
        "tolerance": f"{result.tolerance:g}, {'met' if result.converged else 'NOT met'}",
        **more,
    }
    return "\n".join(f"{label:{max(map(len, rows))}}  {text}" for label, text in rows.items())


def write_csv(grid: Sweep, parameters: dict[str, list[Any]], file: TextIO) -> None:
    """A row per cell. `parameters` names and lists what the rows and the columns stand for."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*parameters, *COLUMNS])
    arrays = [np.broadcast_to(getattr(grid, name), grid.value.shape) for name in COLUMNS]
    for cell in np.ndindex(grid.value.shape):
        place = (values[index] for values, index in zip(parameters.values(), cell, strict=True))
        writer.writerow(map(_cell, [*place, *(array[cell] for array in arrays)]))


def _cell(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if isinstance(value, float) and math.isnan(value) else value
