"""Results as text, JSON and CSV."""

import csv
import json
import math
from dataclasses import asdict
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from itertools import product
from typing import Any, TextIO

import numpy as np

from entropy._core.result import PROBABILITY, BestInput, DecisionErrors, Estimate, Rate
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
RATE_ONLY = ("mutual_information", "equivocation", "differential", "error_bound", "decimal")
MAX_HISTORIES_SHOWN = 64


def as_json(result: Estimate | DecisionErrors) -> str:
    """Strict JSON: decimals and an infinite rate are strings, and a void bound is null."""
    if isinstance(result, DecisionErrors):
        fields = {name: _plain(each) for name, each in result._asdict().items()}
    else:
        fields = _plain(result)
    return json.dumps(fields, default="{:f}".format, allow_nan=False)


def _plain(result: Estimate) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(result).items() if value is not None}
    if isinstance(result, BestInput):
        fields["source"] = result.source.tolist()
    infinite = [name for name, value in fields.items() if value == math.inf]
    return fields | {name: None if name == "error_bound" else "Infinity" for name in infinite}


def as_text(result: Estimate | DecisionErrors, name: str) -> str:
    if isinstance(result, DecisionErrors):
        return "\n\n".join(as_text(each, f"{key} error") for key, each in result._asdict().items())
    value, lower, upper = _bracket(result)
    more = {}
    if isinstance(result, Rate):
        name, more = "differential " * result.differential + name, _rate_rows(result)
    elif isinstance(result, BestInput):
        more = _source_rows(result)
    rows = {
        name: value if result.unit == PROBABILITY else f"{value} {result.unit} per symbol",
        "bracket": f"[{lower}, {upper}]",
        "guarantee": f"{GUARANTEES[result.guarantee]} ({result.method})",
        "tolerance": f"{result.tolerance:g}, {'met' if result.converged else 'NOT met'}",
        **more,
    }
    return "\n".join(f"{label:{max(map(len, rows))}}  {text}" for label, text in rows.items())


def _bracket(result: Estimate) -> list[str]:
    if isinstance(result, Rate) and result.decimal is not None and result.enclosure is not None:
        return [f"{each:f}" for each in (result.decimal, *result.enclosure)]
    ends = (
        (result.value, ROUND_HALF_EVEN),
        (result.lower, ROUND_FLOOR),
        (result.upper, ROUND_CEILING),
    )
    return [_rounded(result, *end) for end in ends]


def _rounded(result: Estimate, value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Numbers stop at about the place where the bracket's ends part."""
    if math.isinf(value):
        return "inf"
    places = int(np.clip(1 - math.log10(max(result.upper - result.lower, 1e-15)), 6, 15))
    return f"{Decimal(value).quantize(Decimal(f'1e-{places}'), rounding, Context(330)):f}"


def _rate_rows(result: Rate) -> dict[str, str]:
    rows = {
        "mutual information": _rounded(result, result.mutual_information),
        "equivocation": _rounded(result, result.equivocation),
    }
    if result.error_bound == math.inf:
        rows["Theorem 3's bound"] = "void: some output rules a state out"
    elif result.error_bound is not None:
        rows["Theorem 3's bound"] = f"{result.error_bound:.3g}"
    return rows


def _source_rows(result: BestInput) -> dict[str, str]:
    if len(result.source) > MAX_HISTORIES_SHOWN:
        return {"input": f"of order {result.order}; --json prints its {len(result.source)} rows"}
    histories = product(map(str, range(result.source.shape[1])), repeat=result.order)
    labels = (f"P(input | {' '.join(each)})" if each else "P(input)" for each in histories)
    return {
        label: " ".join(f"{p:.6f}" for p in row)
        for label, row in zip(labels, result.source, strict=True)
    }


def write_csv(grid: Sweep, parameters: dict[str, list[Any]], kind: type, file: TextIO) -> None:
    """A row per cell. `parameters` names and lists the axes, and `kind` is the results' class."""
    names = [name for name in COLUMNS if kind is Rate or name not in RATE_ONLY]
    columns = {name: np.broadcast_to(getattr(grid, name), grid.value.shape).flat for name in names}
    sources = {"source": map(_source_cell, grid.results.flat)} if kind is BestInput else {}
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*parameters, *columns, *sources])
    for place, *row in zip(
        product(*parameters.values()), *columns.values(), *sources.values(), strict=True
    ):
        writer.writerow(map(_cell, [*place, *row]))


def _source_cell(result: Any) -> str:
    return "" if result is None else json.dumps(result.source.tolist())


def _cell(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if isinstance(value, float) and math.isnan(value) else value
