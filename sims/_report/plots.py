"""A metric against one swept key, with a curve for each receiver and a panel for other keys."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from sims._common import sweep
from sims._common.checks import check_choice, check_table
from sims._common.sweep import Row
from sims._data.metrics import is_error_rate, is_rate, metric_label, split
from sims._report.style import (
    HOLLOW_TRIANGLE,
    Style,
    add_grid,
    add_legend,
    add_ticks,
    add_title,
    as_label,
    curve_styles,
)
from sims._report.summary import Summary

MAX_PANELS = 24
MAX_CURVES = 40
_PANEL_INCHES = (3.7, 3.7)
_LONE_PANEL_INCHES = (5.8, 4.0)
_TOP_AXIS_INCHES = 1.0
_FOOT_ROOM = 4
_MAX_TICKS = 12
_LOG_SPAN = 15  # a key whose values span this ratio gets a logarithmic axis
_NAMES = {"snr_db": "SNR", "sir_db": "SIR"}
_X_LABELS = {
    "snr_db": "SNR (dB)",
    "sir_db": "SIR (dB)",
    "pilot_period": "pilot period (symbols)",
    "n_symbols": "frame length (symbols)",
    "components": "Gaussian components",
    "doppler": "Doppler shift (cycles per symbol)",
    "carrier_offset": "carrier offset (cycles per symbol)",
}


class NothingToDraw(ValueError):
    """No readable figure can be made of these rows."""


class _Chart(NamedTuple):
    """What is to be drawn, wherever that may be."""

    metric: str
    x: str
    positions: dict[Any, float]
    panels: dict[str, dict[str, list[Row]]]  # the rows of each curve of each panel
    styles: dict[str, Style]  # of each curve

    @property
    def rows(self) -> list[Row]:
        return [row for curves in self.panels.values() for rows in curves.values() for row in rows]


def draw(
    results: Summary,
    metric: str,
    x: str | None = None,
    where: Row | None = None,
    new_figure: Callable[..., Figure] = Figure,
) -> Figure:
    chart = _chart(results, metric, x, where)
    figure, grid = _figure(new_figure, len(chart.panels), coded="eb_n0_db" in results.rows[0])
    add_legend(figure, _fill(grid, chart))
    for axes in grid:
        if (spec := axes.get_subplotspec()) and not spec.is_first_col():
            axes.set_ylabel("")
    if results.report.title:
        add_title(figure, results.report.title)
    return figure


def draw_on(ax: Any, results: Summary, metric: str, x: str | None, where: Row) -> Figure:
    """On a user's axes, leaving the rest of their figure as it is."""
    chart, grid = _chart(results, metric, x, where), list(np.ravel(np.array(ax, object)))
    if not grid or not all(isinstance(axes, Axes) for axes in grid):
        raise TypeError(f"ax must be Matplotlib Axes, or a list of them, got {ax!r}")
    if len(grid) == 1 < len(chart.panels):
        chart = _in_one_panel(chart)
    if len(grid) != len(chart.panels):
        raise ValueError(f"give one ax, or one for each of the {len(chart.panels)} panels")
    for name, style in _fill(grid, chart).items():
        grid[0].add_line(Line2D([], [], label=as_label(name), **style))
    grid[0].legend(fontsize="small")
    return grid[0].figure.figure


def _chart(results: Summary, metric: str, x: str | None, where: Row | None) -> _Chart:
    rows = _selected(results.rows, where or results.report.select.get(metric, {}))
    x = x or results.report.x or _default_x([*results.point_columns, *results.option_columns], rows)
    check_choice("x", x, rows[0])
    option_keys = [key for key in results.option_columns if key != x]
    panel_keys = [key for key in results.point_columns if key != x]

    def curve(row: Row) -> str:
        options = {key: row[key] for key in option_keys if row[key] is not None}
        return results.report.curve_name(row["receiver"], options)

    # Styles follow the whole study, so that a receiver looks the same in every figure.
    styles = curve_styles({curve(row): row["receiver"] for row in results.rows})
    rows = [row for row in rows if _drawable(row, metric)]
    by_panel = _grouped(rows, lambda row: _panel_name(row, panel_keys))
    panels = {name: _grouped(of_panel, curve) for name, of_panel in by_panel.items()}
    styles = {name: styles[name] for name in _grouped(rows, curve)}
    _check_size(len(panels), len(styles))
    return _Chart(metric, x, _positions(rows, x), panels, styles)


def _in_one_panel(chart: _Chart) -> _Chart:
    curves, families = {}, {}
    for panel, of_panel in chart.panels.items():
        for curve, rows in of_panel.items():
            name = ", ".join([curve, *panel.splitlines()])
            curves[name], families[name] = rows, curve
    _check_size(1, len(curves))
    return chart._replace(panels={"": curves}, styles=curve_styles(families))


def _fill(grid: list[Axes], chart: _Chart) -> dict[str, Style]:
    """Draw the panels, and return what their legend must show."""
    floors, blank = _floors(chart), not any(axes.has_data() for axes in grid)
    for axes, (name, curves) in zip(grid, chart.panels.items(), strict=True):
        for curve, rows in curves.items():
            _draw_curve(axes, rows, chart, chart.styles[curve], floors.get(curve, math.nan))
        _label_x(axes, chart.x, chart.positions)
        _label_panel(axes, name, chart, [row for rows in curves.values() for row in rows])
    if blank and not is_rate(chart.metric):
        # The lower limit of a lone error lies decades below it, and would squeeze the curves.
        lowest = min([*filter(None, (row[chart.metric] for row in chart.rows)), *floors.values()])
        for axes in grid:
            axes.set_ylim(bottom=max(axes.get_ylim()[0], lowest / _FOOT_ROOM), auto=None)
    no_errors = {"no errors seen": HOLLOW_TRIANGLE | {"color": "black"}} if floors else {}
    return chart.styles | no_errors


def _floors(chart: _Chart) -> dict[str, float]:
    """Where each curve marks its points with no errors: below all else, and below one error.

    Their upper bounds allow for whole frames lost, and would lie among the worst receivers.
    """
    metric = chart.metric
    curves = [curve for of_panel in chart.panels.values() for curve in of_panel.items()]
    names = dict.fromkeys(name for name, rows in curves if any(row[metric] == 0 for row in rows))
    if not (names and is_error_rate(metric)):
        return {}
    prefix, quantity = split(metric)
    trials = f"{prefix}bits" if quantity == "ber" else "frames"
    top = min(row[metric] or 1 / row[trials] for row in chart.rows) / _FOOT_ROOM
    return {name: top / _FOOT_ROOM ** (index / len(names)) for index, name in enumerate(names)}


def _selected(rows: list[Row], where: Row) -> list[Row]:
    check_table(where, rows[0])
    for key, wanted in where.items():
        values = list(wanted) if sweep.is_list(wanted) else [wanted]
        rows = [row for row in rows if row[key] in values]
        if not rows:
            raise NothingToDraw(f"no row has {key} = {wanted!r}")
    return rows


def _default_x(swept: list[str], rows: list[Row]) -> str:
    """SNR if it varies, or else the key with the most values."""
    counts = {key: len({row[key] for row in rows} - {None}) for key in swept}
    varying = [key for key in swept if counts[key] > 1]
    if "snr_db" in varying:
        return "snr_db"
    return max(varying, key=counts.__getitem__, default="receiver")


def _drawable(row: Row, metric: str) -> bool:
    """A logarithmic axis has no place for a genie's loss of exactly zero."""
    return math.isfinite(row[metric]) and (
        is_rate(metric) or is_error_rate(metric) or row[metric] > 0
    )


def _check_size(panels: int, curves: int) -> None:
    if not panels:
        raise NothingToDraw("no receiver has given it")
    if panels > MAX_PANELS or curves > MAX_CURVES:
        raise NothingToDraw(
            f"{panels} panels of {curves} curves are too many (the limits are {MAX_PANELS} and"
            f" {MAX_CURVES}); select some with plot(key=value)"
        )


def _grouped(rows: list[Row], name: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(name(row), []).append(row)
    return groups


def _panel_name(row: Row, keys: list[str]) -> str:
    def part(key: str, value: Any) -> str:
        if key == "sir_db" and value in (None, math.inf):
            return "no interferer"
        if value is None:
            return f"no {key}"
        return f"{_NAMES[key]} {value:g} dB" if key in _NAMES else f"{key} = {value}"

    return "\n".join(part(key, row[key]) for key in keys)


def _figure(
    new_figure: Callable[..., Figure], panels: int, coded: bool
) -> tuple[Figure, list[Axes]]:
    columns = panels if panels <= 3 else min(4, math.ceil(math.sqrt(panels)))
    rows = math.ceil(panels / columns)
    width, height = _PANEL_INCHES if panels > 1 else _LONE_PANEL_INCHES
    height += _TOP_AXIS_INCHES * coded
    figure = new_figure(figsize=(width * columns, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for spare in grid[panels:]:
        spare.remove()
    return figure, grid[:panels]


def _positions(rows: list[Row], x: str) -> dict[Any, float]:
    """Where each value of x lies: at itself, or evenly spaced if any is not a finite number."""
    values = list(dict.fromkeys(row[x] for row in rows if row[x] is not None))
    if all(type(value) in (int, float) and math.isfinite(value) for value in values):
        return {value: value for value in sorted(values)}
    return {str(value): index for index, value in enumerate(values)}


def _draw_curve(axes: Axes, rows: list[Row], chart: _Chart, style: Style, floor: float) -> None:
    metric, x, positions = chart.metric, chart.x, chart.positions
    if rows[0][x] is None and len(rows) == 1:  # it lacks the option on the x axis
        _draw_level(axes, rows[0], metric, style, floor)
        return
    places = [positions.get(row[x], positions.get(str(row[x]), math.nan)) for row in rows]
    columns = [[row[metric + limit] for row in rows] for limit in ("", "_low", "_high")]
    at, value, low, high = np.array([places, *columns])[:, np.argsort(places)]
    no_errors = (value == 0) & is_error_rate(metric)
    value = np.where(no_errors, np.nan, value)
    high = np.where(np.isfinite(high), high, np.nan)
    axes.errorbar(at, value, [value - low, high - value], capsize=2, elinewidth=0.8, **style)
    if no_errors.any():
        axes.plot(at[no_errors], [floor] * no_errors.sum(), **HOLLOW_TRIANGLE, color=style["color"])


def _draw_level(axes: Axes, row: Row, metric: str, style: Style, floor: float) -> None:
    value, low, high = (row[metric + limit] for limit in ("", "_low", "_high"))
    if value == 0 and is_error_rate(metric):
        axes.axhline(floor, **HOLLOW_TRIANGLE, color=style["color"])
        return
    axes.axhline(value, **style)
    if math.isfinite(high - low):
        axes.axhspan(low, high, color=style["color"], alpha=0.15, linewidth=0)


def _label_x(axes: Axes, x: str, positions: dict[Any, float]) -> None:
    axes.set_xlabel(_X_LABELS.get(x, x), parse_math=False)
    places = list(positions.values())
    if not places:
        return
    named = isinstance(next(iter(positions)), str)
    wide = not named and not x.endswith("_db") and 0 < _LOG_SPAN * places[0] <= places[-1]
    if wide:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    if named or (wide and len(places) <= _MAX_TICKS):
        add_ticks(axes, places, [str(value) for value in positions])
    elif not wide and all(isinstance(place, int) for place in places):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if named:
        axes.set_xlim(-0.5, len(places) - 0.5)


def _label_panel(axes: Axes, name: str, chart: _Chart, rows: list[Row]) -> None:
    axes.set_yscale("linear" if is_rate(chart.metric) else "log")
    axes.set_ylabel(metric_label(chart.metric))
    add_grid(axes)
    codings = {(row.get("code_rate"), row.get("pilot_overhead")) for row in rows}
    if chart.x == "snr_db" and "eb_n0_db" in rows[0] and len(codings) == 1:
        name = "\n".join(filter(None, [name, _add_eb_n0(axes, rows[0])]))
    if name:
        axes.set_title(name, parse_math=False, fontsize="medium")


def _add_eb_n0(axes: Axes, row: Row) -> str:
    """Put Eb/N0 along the top, and say what separates it from Es/N0."""
    gap = row["eb_n0_db"] - row["es_n0_db"]
    top = axes.secondary_xaxis("top", functions=(lambda es: es + gap, lambda eb: eb - gap))
    top.set_xlabel("Eb/N0 (dB), pilots included")
    axes.set_xlabel("Es/N0 (dB)")
    return f"code rate {row['code_rate']:.2g}, pilot overhead {row['pilot_overhead']:.0%}"
