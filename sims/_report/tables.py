"""The report as tables: whole, cut down for a console, or as HTML for a notebook."""

import html
import io
import math
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sims._common.sweep import Row
from sims._common.text import label, printable
from sims._data.metrics import is_error_rate, is_rate, metric_label
from sims._report.summary import Summary

BRIEF_LINES = 32  # which leaves a command room for its progress and notices, in 40
_WIDTH = 1000  # never wrap a number
_BRIEF_COLUMNS = 8  # of receivers side by side
_HTML_ROWS = 200
_UNFINISHED = "Some rows are unfinished. Run the study again to resume."
_THE_REST = "Every row and interval is in report.txt, or in Python, results.tables()."


class _Section(NamedTuple):
    title: str
    columns: list[str]
    rows: list[Row]


def whole_text(results: Summary) -> str:
    sections = _main(results, results.metrics), _paired(results), _thresholds(results)
    return "\n\n".join([*(_text(s) for s in sections if s.rows), *_notes(results)])


def brief_text(results: Summary) -> str:
    """The whole report if it is short, or else the main metric, with receivers side by side."""
    if len(results.rows) < BRIEF_LINES and (text := whole_text(results)).count("\n") < BRIEF_LINES:
        return text
    metric, ending = results.metrics[0], [*_notes(results), _THE_REST]
    room = BRIEF_LINES - len(ending) - 1
    rows = [row | {metric: _value(row, metric, _style(metric))} for row in results.rows]
    main = _side_by_side(results, metric_label(metric), metric, rows) or _main(results, [metric])
    lines = _text(main._replace(rows=main.rows[:room])).splitlines()
    if len(lines) > room:
        lines[room - 1 :] = ["..."]
    title, _, rows = _thresholds(results, limits=False)
    if rows and (thresholds := _side_by_side(results, title, "snr_db", rows)):
        more = ["", *_text(thresholds).splitlines()]
        lines += more if len(lines) + len(more) <= room else []
    return "\n".join([*lines, "", *ending])


def as_html(results: Summary) -> str:
    title, columns, rows = _main(results, results.metrics)

    def line(tag: str, values: list[Any]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(_cell(v))}</{tag}>' for v in values)}</tr>"

    body = "\n".join(line("td", [row[name] for name in columns]) for row in rows[:_HTML_ROWS])
    notes = _notes(results) + [f"... {_THE_REST}"] * (len(rows) > _HTML_ROWS)
    return (
        # These classes stop Jupyter from typesetting what lies between two $.
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>\n'
        f"<thead>{line('th', columns)}</thead>\n<tbody>\n{body}\n</tbody></table>"
        + "".join(f"\n<p>{html.escape(note)}</p>" for note in notes)
    )


def _notes(results: Summary) -> list[str]:
    return results.hints + [_UNFINISHED] * (not results.complete)


def _section(results: Summary, title: str, columns: list[str], rows: list[Row]) -> _Section:
    identity = [*results.point_columns, "receiver", *results.option_columns]
    return _Section(title, [name for name in identity if name not in columns] + columns, rows)


def _main(results: Summary, metrics: list[str]) -> _Section:
    coded = [name for name in ("eb_n0_db", "pilot_overhead") if name in results.rows[0]]
    weighted = [name for name in ("effective_frames",) if name in results.rows[0]]
    rows = [
        row
        | {metric: _interval(row, metric, _style(metric)) for metric in metrics}
        | {"ns/symbol": _fixed(row["seconds_per_symbol"] * 1e9, ".0f")}
        | {name: _fixed(row[name], ".2f") for name in coded}
        | {name: _fixed(row[name], ".1e") for name in weighted}
        for row in results.rows
    ]
    title = "Results, with 95% intervals" + (" (snr_db is Es/N0)" if coded else "")
    columns = [*coded, "frames", *weighted, *metrics, "ns/symbol", "stopped"]
    return _section(results, title, columns, rows)


def _paired(results: Summary) -> _Section:
    metric = results.metrics[0]
    rows = [
        row | {"difference": _interval(row, "difference", "+" + _style(metric))}
        for row in results.compare()
        if not math.isnan(row["difference"])
    ]
    title = f"Difference from the reference in {metric_label(metric)}, on the same frames"
    return _section(results, title, ["reference", "frames", "difference"], rows)


def _thresholds(results: Summary, limits: bool = True) -> _Section:
    wanted = any(map(is_error_rate, results.metrics))
    rows = [row | {"snr_db": _threshold(row, limits)} for row in results.required_snr() if wanted]
    goal = f"{metric_label(rows[0]['metric'])} of {rows[0]['target']:g}" if rows else ""
    return _section(results, f"SNR needed for a {goal}", ["snr_db"], rows)


def _side_by_side(results: Summary, title: str, column: str, rows: list[Row]) -> _Section | None:
    """A line for each point and a column for each receiver, unless that is too wide."""
    keys = [key for key in results.point_columns if key != column]
    lines: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        point = {key: row[key] for key in keys}
        options = {key: row[key] for key in results.option_columns if row[key] is not None}
        name = label(row["receiver"], options)
        line = lines.setdefault(tuple(point.values()), point)
        line[f"receiver.{name}" if name in keys else name] = row[column]
    columns = list(dict.fromkeys(name for line in lines.values() for name in line))
    section = _Section(title[0].upper() + title[1:], columns, list(lines.values()))
    return section if len(columns) - len(keys) <= _BRIEF_COLUMNS else None


def _threshold(row: Row, limits: bool) -> str:
    if not math.isnan(row["snr_db"]):
        return (_interval if limits else _value)(row, "snr_db", ".2f")
    sides = {"above": row["snr_db_low"], "below": row["snr_db_high"]}
    known = [f"{side} {limit:.2f}" for side, limit in sides.items() if math.isfinite(limit)]
    return ", ".join(known) or "too few errors"


def _style(metric: str) -> str:
    return ".3f" if is_rate(metric) else ".2e"


def _value(row: Row, name: str, style: str) -> str:
    return "no errors" if is_error_rate(name) and row[name] == 0 else _fixed(row[name], style)


def _interval(row: Row, name: str, style: str) -> str:
    value, low, high = _value(row, name, style), row[f"{name}_low"], row[f"{name}_high"]
    if is_error_rate(name) and row[name] == 0:
        return f"{value} (< {high:{style}})"
    return value and f"{value} [{low:{style}}, {high:{style}}]"


def _fixed(value: float, style: str) -> str:
    return "" if math.isnan(value) else format(value, style)


def _text(section: _Section) -> str:
    """Cells are given as Text, so that brackets in a name are not read as markup."""
    table = Table(box=box.MARKDOWN, show_edge=False, pad_edge=False, header_style=None)
    for name in section.columns:
        table.add_column(Text(printable(name)), justify="left" if name == "receiver" else "right")
    for row in section.rows:
        table.add_row(*(Text(_cell(row.get(name))) for name in section.columns))
    text = io.StringIO()
    console = Console(file=text, width=_WIDTH, force_jupyter=False, no_color=True)
    console.print(Text(section.title), table, sep="\n")
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else printable(str(value))
