"""The reliability diagram."""

from typing import Any

from matplotlib.figure import Figure
from scipy.special import expit

from sims._reliability import LARGEST_LLR, Diagram
from sims._style import UPPER_BOUND, add_grid, add_legend, add_title, curve_styles


def draw(diagram: Diagram) -> Figure:
    figure = Figure(figsize=(5.8, 4.8), layout="constrained")
    axes = figure.subplots()
    styles = curve_styles({name: name for name in diagram.curves})
    for name, (claimed, observed, limits) in diagram.curves.items():
        seen = observed > 0
        bars = abs(limits - observed)[:, seen]
        axes.errorbar(
            claimed[seen], observed[seen], bars, capsize=2, elinewidth=0.8, **styles[name]
        )
        axes.plot(claimed[~seen], limits[1, ~seen], **UPPER_BOUND, color=styles[name]["color"])
    honest: dict[str, Any] = {"color": "0.6", "linewidth": 1.0}
    span = expit([-LARGEST_LLR, 0])
    axes.plot(span, span, zorder=1, **honest)
    axes.set(xscale="log", yscale="log", ylabel="observed error rate")
    axes.set_xlabel("error rate claimed by the LLR, 1 / (1 + exp |LLR|)")
    add_title(figure, diagram.title)
    add_grid(axes)
    add_legend(figure, styles | {"calibrated": honest})
    return figure
