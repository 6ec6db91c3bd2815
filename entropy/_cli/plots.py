"""Drawing: curves from a sweep, and the figures of the paper and the talk."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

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
    "p": "channel probability $p$",
    "snr_db": "SNR (dB)",
}
MAX_CURVES = 10


def _figure(width: float = 6.4, height: float = 4.6) -> Figure:
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def _rate_label(grid: Sweep, name: str = "entropy rate") -> str:
    return f"{'differential ' * bool(grid.differential.any())}{name} ({grid.unit})"


def _scale(values: Array) -> str:
    """The scale on which the values are spread more evenly."""
    if len(values) < 3 or values.min() <= 0 or values.max() < 100 * values.min():
        return "linear"
    return "log" if np.median(values) < np.mean([values.min(), values.max()]) / 3 else "linear"


def sweep_figure(grid: Sweep, parameters: dict[str, list[Any]], name: str) -> Figure:
    """Curves along the longest numeric axis, or a map when there would be too many."""
    numeric = [key for key, values in parameters.items() if not isinstance(values[0], str)]
    along = max(reversed(numeric), key=lambda key: len(parameters[key]))
    others = {key: values for key, values in parameters.items() if key != along}
    x = np.array(parameters[along], float)
    curves = np.moveaxis(grid.value, list(parameters).index(along), -1).reshape(-1, len(x))
    x, curves = np.sort(x), curves[:, np.argsort(x)]
    figure, label = _figure(), _rate_label(grid, name)
    axes = figure.add_subplot(xlabel=LABELS.get(along, along), xscale=_scale(x))
    varied = {key: values for key, values in others.items() if len(values) > 1}
    fixed = [f"{key} = {_shown(values[0])}" for key, values in others.items() if key not in varied]
    axes.set_title(", ".join(fixed), fontsize="medium")
    if len(curves) > MAX_CURVES and len(varied) == 1:
        ((across, values),) = varied.items()
        y = np.array(values, float)
        figure.colorbar(axes.contourf(x, np.sort(y), curves[np.argsort(y)], levels=20), label=label)
        axes.set(ylabel=LABELS.get(across, across), yscale=_scale(y))
        return figure
    for cell, curve in zip(product(*varied.values()), curves, strict=True):
        axes.plot(x, curve, ".-", label=", ".join(map(_shown, cell)))
    if varied:
        axes.legend(title=", ".join(LABELS.get(key, key) for key in varied))
    if isinstance(parameters[along][0], int):
        axes.set_xticks(x)
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)
    return figure


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{float(value):g}"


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


def save_figures(folder: Path) -> Iterator[Path]:
    """Draw each figure, and yield the files as they are written."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in FIGURES.items():
        figure = draw()
        for extension in ("png", "pdf"):
            figure.savefig(path := folder / f"{name}.{extension}")
            yield path
