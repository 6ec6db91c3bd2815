"""Reliability: how often bits are wrong, against how often their LLRs say they are."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import expit

from sims._common.text import describe
from sims._data.intervals import Moments, error_rate
from sims._report.style import HOLLOW_TRIANGLE, add_grid, add_legend, add_title, curve_styles
from sims._run.prepare import prepared
from sims._run.scoring import llr_of
from sims._study.study import Study

LARGEST_LLR = 12.0  # a predicted error rate of 6e-6
_BINS = 12
_FEWEST_ERRORS = 5  # predicted or observed, for a bin to be shown


class Curve(NamedTuple):
    predicted: NDArray[np.float64]
    observed: NDArray[np.float64]
    limits: NDArray[np.float64]  # (2, bins)


class Diagram(NamedTuple):
    title: str
    curves: dict[str, Curve]


def measure(study: Study) -> Diagram:
    """Run every receiver for `max_frames` at the study's first point."""
    with prepared(study) as ready:
        point, max_frames = ready.plan.points[0], ready.plan.stop.max_frames
        size = point.sizes.block_frames
        signed: list[list[NDArray[np.float32]]] = [[] for _ in point.cells]
        for block in range(-(-max_frames // size)):
            batch = ready.simulation.batch(0, block, max_frames)
            for receiver, parts in enumerate(signed):
                output = ready.simulation.output(0, receiver, batch)
                llr = llr_of(output, batch.bits.shape)
                parts.append(np.multiply(llr, 1 - 2 * batch.bits, dtype=np.float32))
    curves = [curve(np.concatenate(parts)) for parts in signed]
    title = ready.plan.report.title or describe(point.settings)
    names = [ready.plan.report.curve_name(cell.receiver, cell.options) for cell in point.cells]
    return Diagram(title, dict(zip(names, curves, strict=True)))


def curve(signed: NDArray[np.floating]) -> Curve:
    """From LLRs times the sign sent, shaped (frames, bits).

    Bins are even in |LLR|: it is in the tail, which bins of probability would lump together, that
    overconfidence costs a decoder.
    """
    frame, bit = np.nonzero(abs(signed) < LARGEST_LLR)
    wrong, size = signed[frame, bit] < 0, abs(signed[frame, bit])
    _, bins, counts = np.unique(
        size // (LARGEST_LLR / _BINS), return_inverse=True, return_counts=True
    )
    predicted, observed = (np.bincount(bins, each) / counts for each in (expit(-size), wrong))
    limits = []
    for inside in (bins == index for index in range(len(counts))):
        errors = np.bincount(frame[inside], wrong[inside], minlength=len(signed))
        rate = error_rate(Moments().including(errors.astype(float)), signed.shape[1])
        limits.append(np.minimum(np.array([rate.low, rate.high]) * signed.size / inside.sum(), 1))
    telling = counts * np.maximum(predicted, observed) >= _FEWEST_ERRORS
    return Curve(predicted[telling], observed[telling], np.transpose(limits)[:, telling])


def draw(diagram: Diagram) -> Figure:
    figure = Figure(figsize=(5.8, 4.8), layout="constrained")
    axes = figure.subplots()
    styles = curve_styles({name: name for name in diagram.curves})
    for name, (predicted, observed, limits) in diagram.curves.items():
        seen = observed > 0
        bars = abs(limits - observed)[:, seen]
        axes.errorbar(
            predicted[seen], observed[seen], bars, capsize=2, elinewidth=0.8, **styles[name]
        )
        axes.plot(
            predicted[~seen], limits[1, ~seen], **HOLLOW_TRIANGLE, color=styles[name]["color"]
        )
    honest: dict[str, Any] = {"color": "0.6", "linewidth": 1.0}
    span = expit([-LARGEST_LLR, 0])
    axes.plot(span, span, zorder=1, **honest)
    axes.set(xscale="log", yscale="log", ylabel="observed error rate")
    axes.set_xlabel("error rate predicted by the LLR, 1 / (1 + exp |LLR|)")
    add_title(figure, diagram.title)
    add_grid(axes)
    add_legend(figure, styles | {"calibrated": honest})
    return figure
