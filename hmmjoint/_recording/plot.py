"""The channel track of a detected recording."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._model.posterior import Posterior

PLOT_SUFFIXES = (".png", ".pdf", ".svg")
_MOST_SYMBOLS, _MOST_ANTENNAS, _MOST_FRAMES = 1000, 4, 5


def plot_track(path: Path, posterior: Posterior, title: str) -> None:
    """The gain and phase of E[h | y] over the start of the recording."""
    from matplotlib.figure import Figure

    channel, variance, missing = _start_of(posterior)
    n_frames, n_symbols, antennas = channel.shape
    times = np.arange(n_frames * n_symbols).reshape(n_frames, n_symbols)
    figure = Figure(figsize=(9, 5), layout="constrained")
    gain, phase = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    for antenna in range(antennas):
        color, h = f"C{antenna}", channel[..., antenna]
        for t, size, spread in zip(times, abs(h), np.sqrt(2 * variance), strict=True):
            gain.fill_between(
                t, (size - spread).clip(0), size + spread, color=color, alpha=0.2, lw=0
            )
        gain.plot(times.T, abs(h).T, color=color, lw=1)[0].set_label(f"antenna {antenna}")
        phase.plot(times.ravel(), np.angle(h, deg=True).ravel(), ".", color=color, ms=2)
    if missing.any():
        gain.plot(times[missing], 0 * times[missing], "k|", ms=10, clip_on=False, label="missing")
    for start in times[1:, 0]:
        for axes in (gain, phase):
            axes.axvline(start - 0.5, color="0.6", lw=0.8, ls="--")
    gain.set(ylabel="gain |h|, ± 2 standard deviations", ylim=(0, None), xmargin=0)
    gain.set_title(f"Channel track of {title}", parse_math=False)
    phase.set(xlabel="symbol", ylabel="phase of h, degrees", yticks=range(-180, 181, 90), xmargin=0)
    figure.legend(loc="outside lower center", ncols=antennas + 1, frameon=False)
    figure.savefig(path, dpi=150)


def _start_of(posterior: Posterior) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    channel = np.asarray(posterior.channel)
    n_symbols, antennas = channel.shape[-2:]
    start = np.s_[: min(max(_MOST_SYMBOLS // n_symbols, 1), _MOST_FRAMES), :_MOST_SYMBOLS]
    return (
        channel.reshape(-1, n_symbols, antennas)[start][..., :_MOST_ANTENNAS],
        np.asarray(posterior.channel_variance).reshape(-1, n_symbols)[start],
        np.asarray(posterior.missing).reshape(-1, n_symbols)[start],
    )
