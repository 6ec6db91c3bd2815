"""Drawing: curves from a sweep, and the figures of the paper and the talk."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from entropy._channel.named import awgn, bsc
from entropy._core.checks import Array
from entropy._quantities.rate import rate
from entropy._quantities.sweep import Sweep, sweep
from entropy._solvers.grid.methods import llr_cdf
from entropy._solvers.grid.quantised_filter import quantised_filter_rate

EPSILON, DELTA = 0.05, 0.2  # the paper's running example
EXAMPLE = rf"BSC, $\epsilon = {EPSILON}$, $\delta = {DELTA}$"
LABELS = {
    "epsilon": r"flip probability $\epsilon$",
    "delta": r"channel probability $\delta$",
    "snr_db": "SNR (dB)",
}
MAX_CURVES = 10


class Axis(NamedTuple):
    name: str
    values: Array


def _figure(width: float = 6.4, height: float = 4.6) -> Figure:
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def _rate_label(grid: Sweep) -> str:
    return f"{'differential ' * bool(grid.differential.any())}entropy rate ({grid.unit})"


def _is_logarithmic(values: Array) -> bool:
    """Whether the values are spread more evenly on a logarithmic axis."""
    if len(values) < 3 or values.min() <= 0 or values.max() < 100 * values.min():
        return False
    return bool(np.median(values) < np.mean([values.min(), values.max()]) / 3)


def sweep_figure(grid: Sweep, rows: Axis, columns: Axis) -> Figure:
    """Curves along the longer axis, or a map when there would be too many."""
    along, across, values = columns, rows, grid.value
    if len(rows.values) > len(columns.values):
        along, across, values = rows, columns, values.T
    figure = _figure()
    axes = figure.add_subplot(xlabel=LABELS[along.name])
    order = np.argsort(along.values)
    x, values = along.values[order], values[:, order]
    if len(across.values) <= MAX_CURVES:
        for parameter, curve in zip(across.values, values, strict=True):
            axes.plot(x, curve, ".-", label=f"{parameter:g}")
        axes.set_ylabel(_rate_label(grid))
        axes.legend(title=LABELS[across.name])
        axes.grid(alpha=0.3)
    else:
        order = np.argsort(across.values)
        filled = axes.contourf(x, across.values[order], values[order], levels=20)
        figure.colorbar(filled, label=_rate_label(grid))
        axes.set_ylabel(LABELS[across.name])
        axes.set_yscale("log" if _is_logarithmic(across.values) else "linear")
    axes.set_xscale("log" if _is_logarithmic(x) else "linear")
    return figure


def _surface(title: str, label: str, values: Array, channel: Callable[[float], Any]) -> Figure:
    epsilons = 0.5 * np.linspace(0.02, 1, 30) ** 2  # closer where the surface is steep
    grid = sweep(epsilons, [channel(value) for value in values], tolerance=1e-6, progress=False)
    figure = _figure(6.4, 5.4)
    axes: Any = figure.add_subplot(projection="3d", title=title)
    mesh = np.meshgrid(epsilons, values, indexing="ij")
    axes.plot_surface(*mesh, grid.value, cmap=colormaps["viridis"], edgecolor="k", linewidth=0.15)
    axes.set(xlabel=LABELS["epsilon"], ylabel=label, zlabel=_rate_label(grid))
    axes.locator_params(nbins=5)
    axes.view_init(elev=22, azim=-130)
    axes.set_box_aspect(None, zoom=0.9)
    return figure


def _bsc_surface() -> Figure:
    deltas = 0.5 * np.linspace(0, 1, 30) ** 2
    return _surface("Binary symmetric channel", r"crossover probability $\delta$", deltas, bsc)


def _awgn_surface() -> Figure:
    return _surface("Gaussian channel", LABELS["snr_db"], np.linspace(-20, 20, 31), awgn)


def _cdf() -> Figure:
    cdf = llr_cdf(EPSILON, bsc(DELTA), samples=800)
    figure = _figure()
    axes = figure.add_subplot(title=f"{EXAMPLE}, 800 samples", xlabel="log-likelihood ratio $l$")
    axes.step(cdf.llr, cdf.given_plus, where="mid")
    axes.set_ylabel(r"$F(l) = \Pr\{L \leq l \mid X = +1\}$")
    axes.grid(alpha=0.3)
    return figure


def _convergence() -> Figure:
    channel, counts = bsc(DELTA), np.geomspace(10, 10_000, 31).round().astype(int)
    default = rate(EPSILON, channel)
    iterative = [rate(EPSILON, channel, method="iterative", samples=count) for count in counts]
    curves = {
        ("x-", "fixed-point iteration"): [result.value for result in iterative],
        ("+-", "quantised filter"): [quantised_filter_rate(EPSILON, channel, m) for m in counts],
    }
    figure = _figure(10, 4.4)
    figure.suptitle(EXAMPLE)
    rates, errors = figure.subplots(1, 2, subplot_kw={"xscale": "log", "xlabel": "samples $M$"})
    for (style, label), values in curves.items():
        rates.plot(counts, values, style, linewidth=0.8, label=label)
        errors.plot(counts, abs(np.array(values) - default.value), style, linewidth=0.8)
    rates.axhline(default.value, color="k", linestyle="-.", label="collocation (default)")
    errors.plot(
        counts, [result.error_bound for result in iterative], ":", label="Theorem 3's bound"
    )
    width = default.upper - default.lower
    errors.axhline(width, color="k", linestyle="-.", label="width of the default's bracket")
    rates.set_ylabel("entropy rate (bits)")
    errors.set(ylabel="error (bits)", yscale="log")
    for axes in (rates, errors):
        axes.grid(alpha=0.3)
    rates.legend()
    errors.legend(loc="lower left", bbox_to_anchor=(0, 0.08))
    return figure


FIGURES = {
    "fig1_bsc_rate": _bsc_surface,
    "fig2_llr_cdf": _cdf,
    "fig3_convergence": _convergence,
    "awgn_rate": _awgn_surface,
}


def save_figures(folder: Path, formats: Sequence[str] = ("png", "pdf")) -> Iterator[Path]:
    """Draw each figure, and yield the files as they are written."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in FIGURES.items():
        figure = draw()
        for extension in formats:
            figure.savefig(path := folder / f"{name}.{extension}")
            yield path
