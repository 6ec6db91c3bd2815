"""A metric against one swept key, with a curve for each receiver and a panel for other keys."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from sims._common import sweep
from sims._common.checks import check_choice, check_table
from sims._common.sweep import Row
from sims._common.text import label
from sims._data.metrics import ERROR_RATES, LABELS, RATES
from sims._report.style import UPPER_BOUND, add_grid, add_legend, add_ticks, add_title, curve_styles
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


def draw(
    results: Summary,
    metric: str,
    x: str | None = None,
    where: Row | None = None,
    new_figure: Callable[..., Figure] = Figure,
) -> Figure:
    x, title = x or results.report.x, results.report.title
    where = where or results.report.select.get(metric, {})
    rows = _selected(results.rows, where)
    x = x or _default_x([*results.point_columns, *results.option_columns], rows)
    check_choice("x", x, rows[0])
    options = [key for key in results.option_columns if key != x]
    panel_keys = [key for key in results.point_columns if key != x]
    # Styles follow the whole study, so that a receiver looks the same in every figure.
    styles = curve_styles({_curve_name(row, options): row["receiver"] for row in results.rows})
    rows = [row for row in rows if _drawable(row, metric)]
    panels = _grouped(rows, lambda row: _panel_name(row, panel_keys))
    legend = {name: styles[name] for name in _grouped(rows, lambda r: _curve_name(r, options))}
    _check_size(len(panels), len(legend))

    figure, grid = _figure(new_figure, len(panels), coded="eb_n0_db" in rows[0])
    positions = _positions(rows, x)
    for axes, (name, of_panel) in zip(grid, panels.items(), strict=True):
        for curve, of_curve in _grouped(of_panel, lambda row: _curve_name(row, options)).items():
            _draw_curve(axes, of_curve, metric, x, positions, styles[curve])
        _label_x(axes, x, positions)
        _label_panel(axes, name, metric, of_panel, x)
    if metric not in RATES:
        # The lower limit of a lone error lies decades below it, and would squeeze the curves.
        floor = min(row[metric] or row[f"{metric}_high"] for row in rows) / _FOOT_ROOM
        grid[0].set_ylim(bottom=max(grid[0].get_ylim()[0], floor))
    if any(row[metric] == 0 for row in rows) and metric in ERROR_RATES:
        legend["no errors: upper bound"] = UPPER_BOUND | {"color": "black"}
    add_legend(figure, legend)
    if title:
        add_title(figure, title)
    return figure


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
    return math.isfinite(row[metric]) and (metric in RATES or row[f"{metric}_high"] > 0)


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


def _curve_name(row: Row, options: list[str]) -> str:
    return label(row["receiver"], {key: row[key] for key in options if row[key] is not None})


def _panel_name(row: Row, keys: list[str]) -> str:
    def part(key: str, value: Any) -> str:
        if key == "sir_db" and value in (None, math.inf):
            return "no interferer"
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


def _draw_curve(
    axes: Axes,
    rows: list[Row],
    metric: str,
    x: str,
    positions: dict[Any, float],
    style: dict[str, Any],
) -> None:
    if rows[0][x] is None and len(rows) == 1:  # it lacks the option on the x axis
        _draw_level(axes, rows[0], metric, style)
        return
    places = [positions.get(row[x], positions.get(str(row[x]), math.nan)) for row in rows]
    columns = [[row[metric + limit] for row in rows] for limit in ("", "_low", "_high")]
    at, value, low, high = np.array([places, *columns])[:, np.argsort(places)]
    bound = (value == 0) & (metric in ERROR_RATES)
    value = np.where(bound, np.nan, value)
    high = np.where(np.isfinite(high), high, np.nan)
    axes.errorbar(at, value, [value - low, high - value], capsize=2, elinewidth=0.8, **style)
    axes.plot(at[bound], high[bound], **UPPER_BOUND, color=style["color"])
    axes.vlines(at[bound], 0, high[bound], style["color"], linewidth=0.8, zorder=1.5)


def _draw_level(axes: Axes, row: Row, metric: str, style: dict[str, Any]) -> None:
    value, low, high = (row[metric + limit] for limit in ("", "_low", "_high"))
    bound = value == 0 and metric in ERROR_RATES
    marker = UPPER_BOUND["marker"] if bound else style["marker"]
    axes.axhline(high if bound else value, **style | {"marker": marker})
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


def _label_panel(axes: Axes, name: str, metric: str, rows: list[Row], x: str) -> None:
    axes.set_yscale("linear" if metric in RATES else "log")
    add_grid(axes)
    if (spec := axes.get_subplotspec()) and spec.is_first_col():
        axes.set_ylabel(LABELS[metric])
    if x == "snr_db" and "eb_n0_db" in rows[0]:
        name = "\n".join(filter(None, [name, _add_eb_n0(axes, rows[0])]))
    axes.set_title(name, parse_math=False, fontsize="medium")


def _add_eb_n0(axes: Axes, row: Row) -> str:
    """Put Eb/N0 along the top, and say what separates it from Es/N0."""
    gap = row["eb_n0_db"] - row["es_n0_db"]
    top = axes.secondary_xaxis("top", functions=(lambda es: es + gap, lambda eb: eb - gap))
    top.set_xlabel("Eb/N0 (dB), pilots included")
    axes.set_xlabel("Es/N0 (dB)")
    return f"code rate {row['code_rate']:.2g}, pilot overhead {row['pilot_overhead']:.0%}"
