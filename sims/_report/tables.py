"""The report as text."""

import io
import math
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sims._common.sweep import Row
from sims._common.text import printable
from sims._data.metrics import ERROR_RATES, LABELS, RATES
from sims._report.summary import Summary

_WIDTH = 1000  # never wrap a number


def report(results: Summary) -> str:
    console = Console(
        file=(text := io.StringIO()), width=_WIDTH, force_jupyter=False, no_color=True
    )
    identity = [*results.point_columns, "receiver", *results.option_columns]
    for title, columns, rows in (_main(results), _paired(results), _thresholds(results)):
        if rows:
            shown = [name for name in identity if name not in columns] + columns
            console.print(Text(title), _table(shown, rows), "", sep="\n")
    if not results.complete:
        console.print("Some rows are unfinished. Run the study again to resume.")
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def _main(results: Summary) -> tuple[str, list[str], list[Row]]:
    coded = [name for name in ("eb_n0_db", "pilot_overhead") if name in results.rows[0]]
    rows = [
        row
        | {metric: _interval(row, metric, _style(metric)) for metric in results.metrics}
        | {"ns/symbol": _fixed(row["seconds_per_symbol"] * 1e9, ".0f")}
        | {name: _fixed(row[name], ".2f") for name in coded}
        for row in results.rows
    ]
    title = "Results, with 95% intervals" + (" (snr_db is Es/N0)" if coded else "")
    return title, [*coded, "frames", *results.metrics, "ns/symbol", "stopped"], rows


def _paired(results: Summary) -> tuple[str, list[str], list[Row]]:
    metric = results.metrics[0]
    rows = [
        row | {"difference": _interval(row, "difference", "+" + _style(metric))}
        for row in results.compare()
        if not math.isnan(row["difference"])
    ]
    title = f"Difference from the reference in {LABELS[metric]}, on the same frames"
    return title, ["reference", "frames", "difference"], rows


def _thresholds(results: Summary) -> tuple[str, list[str], list[Row]]:
    wanted = any(metric in ERROR_RATES for metric in results.metrics)
    rows = [row | {"snr_db": _threshold(row)} for row in results.required_snr() if wanted]
    goal = f"{LABELS[rows[0]['metric']]} of {rows[0]['target']:g}" if rows else ""
    return f"SNR needed for a {goal}", ["snr_db"], rows


def _threshold(row: Row) -> str:
    if not math.isnan(row["snr_db"]):
        return _interval(row, "snr_db", ".2f")
    limits = {"above": row["snr_db_low"], "below": row["snr_db_high"]}
    known = [f"{side} {limit:.2f}" for side, limit in limits.items() if math.isfinite(limit)]
    return ", ".join(known) or "too few errors"


def _style(metric: str) -> str:
    return ".3f" if metric in RATES else ".2e"


def _interval(row: Row, name: str, style: str) -> str:
    value, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    if name in ERROR_RATES and value == 0:
        return f"< {high:{style}}"
    return "" if math.isnan(value) else f"{value:{style}} [{low:{style}}, {high:{style}}]"


def _fixed(value: float, style: str) -> str:
    return "" if math.isnan(value) else format(value, style)


def _table(columns: list[str], rows: list[Row]) -> Table:
    table = Table(box=box.MARKDOWN, show_edge=False, pad_edge=False, header_style=None)
    for name in columns:
        table.add_column(Text(name), justify="left" if name == "receiver" else "right")
    for row in rows:
        table.add_row(*(_text(row[name]) for name in columns))
    return table


def _text(value: Any) -> Text:
    """As Text, so that brackets in a name are not read as markup."""
    if isinstance(value, float):
        return Text(f"{value:.12g}")
    return Text("" if value is None else printable(str(value)))
