"""How curves look: told apart by marker and dash as well as colour, so that grey will do."""

import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sims._common.text import printable

Style = dict[str, Any]  # keywords of a Matplotlib line

# Okabe and Ito's colours for colour-blind readers, less the yellow.
_COLOURS = ("#0072B2", "#D55E00", "#000000", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "X", "P", "*", "<", ">", "h", "p")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
HOLLOW_TRIANGLE: Style = {"marker": "v", "ms": 9, "ls": "none", "mfc": "none", "zorder": 4}
_MOST_SHARING_A_COLOUR = 3
_LEGEND_CHARACTERS_PER_INCH = 13
_TITLE_CHARACTERS_PER_INCH = 11.5
_HANDLE_CHARACTERS = 9
_TICK_CHARACTERS = 20
_CHARACTERS_ACROSS_A_PANEL = 36
_LINE_INCHES = 0.22


def curve_styles(receivers: Mapping[str, str]) -> dict[str, Style]:
    """A style for each curve, given its receiver. A receiver's few curves share a colour."""
    sizes = Counter(receivers.values())
    shared = len(sizes) > 1 and max(sizes.values()) <= _MOST_SHARING_A_COLOUR
    return {
        curve: _curve_style(index, list(sizes).index(receiver) if shared else index)
        for index, (curve, receiver) in enumerate(receivers.items())
    }


def _curve_style(index: int, colour_index: int) -> Style:
    colour = _COLOURS[colour_index % len(_COLOURS)]
    return {
        "color": colour,
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "markerfacecolor": "white" if index % 2 else colour,
        "markersize": 5.5 if index % 2 else 4.5,
        "zorder": 2 if index % 2 else 3,  # where curves meet, a filled marker shows in a hollow one
        "linewidth": 1.3,
    }


def add_grid(axes: Axes) -> None:
    axes.grid(color="0.85", linewidth=0.6)
    axes.set_axisbelow(True)


def add_title(figure: Figure, title: str) -> None:
    # Matplotlib's own wrapping typesets what lies between two $, whatever parse_math says.
    text = _wrapped(title, int(figure.get_figwidth() * _TITLE_CHARACTERS_PER_INCH))
    figure.suptitle(text, parse_math=False, fontsize="medium", fontweight="bold")


def add_ticks(axes: Axes, places: list[float], names: list[str]) -> None:
    """Named ticks, cut short if long, and slanted if they would run into each other."""
    names = [printable(name) for name in names]
    names = [name[:_TICK_CHARACTERS] + "\u2026" * (len(name) > _TICK_CHARACTERS) for name in names]
    crowded = len(names) * max(map(len, names)) > _CHARACTERS_ACROSS_A_PANEL
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(places, names, minor=False, parse_math=False, **slant)


def add_legend(figure: Figure, styles: Mapping[str, Mapping[str, Any]]) -> None:
    """A legend under the panels, which makes the figure taller by its own height."""
    room = int(figure.get_figwidth() * _LEGEND_CHARACTERS_PER_INCH)
    names = [_wrapped(name, room - 2 * _HANDLE_CHARACTERS) for name in styles]
    columns = max(1, room // (max(map(len, names)) + _HANDLE_CHARACTERS))
    rows = -(-len(styles) // columns)
    legend = figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        ["-"] * len(styles),
        loc="outside lower center",
        ncols=-(-len(styles) // rows),
        frameon=False,
        handlelength=3,
    )
    # Set afterwards, since Matplotlib hides a label that starts with _ and typesets one with $.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    lines = rows + sum(name.count("\n") for name in names)
    figure.set_figheight(figure.get_figheight() + _LINE_INCHES * lines)


def as_label(name: str) -> str:
    """For a legend that a user makes: Matplotlib must neither hide nor typeset it."""
    return " " * name.startswith("_") + printable(name).replace("$", r"\$")


def _wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width) for line in printable(text).split("\n"))
