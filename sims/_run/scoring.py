"""Check what a receiver returned, and score it against the truth frame by frame."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sims._data.metrics import SCORES, Scores
from sims._study.scenario import Batch

_CERTAIN = 80  # exp(-80) adds nothing, and beyond it single precision slows on subnormals


def llr_of(output: Any, shape: tuple[int, ...]) -> NDArray[np.floating]:
    """The LLRs of a Posterior, or of a bare array."""
    llr = _shaped("LLRs", getattr(output, "llr", output), shape)
    if llr.dtype.kind not in "fi":
        raise TypeError(f"its LLRs must be real numbers, log P(0) / P(1), got {llr.dtype}")
    if np.isnan(llr).any():
        raise ValueError("there is NaN in its LLRs")
    return llr


def detector_scores(output: Any, batch: Batch, power: float) -> Scores:
    llr = llr_of(output, batch.bits.shape)
    wrong = (llr < 0) != batch.bits.view(np.bool_)
    scores = _blank(len(llr))
    scores["bit_errors"] = np.count_nonzero(wrong, axis=1)
    with np.errstate(over="ignore"):  # a loss too large to store is as good as infinite
        scores["log_loss"] = _log_loss(llr, wrong)
        if getattr(output, "channel", None) is not None:
            scores["channel_mse"] = _squared_error(output.channel, batch.frames.channel) / power
    return scores


def decoder_scores(message: NDArray[np.int8], batch: Batch) -> Scores:
    scores = _blank(len(message))
    scores["bit_errors"] = np.count_nonzero(message != batch.bits, axis=1)
    return scores


def density_scores(density: NDArray[np.float64], batch: Batch) -> Scores:
    """The log-loss of the joint posterior, -log2 p(x | y), from log2 p(y | x) / p(y)."""
    scores = _blank(len(density))
    scores["log_loss"] = 1 - density / batch.bits.shape[1]
    return scores


def _blank(n_frames: int) -> Scores:
    return np.full(n_frames, math.nan, SCORES)


def _log_loss(llr: NDArray[np.floating], wrong: NDArray[np.bool_]) -> NDArray[np.float64]:
    """-log2 P(the bit sent), which is log(1 + exp(-|L|)), plus |L| where the sign is wrong."""
    size = np.abs(llr, dtype=np.float32)
    loss = np.log1p(np.exp(-np.minimum(size, _CERTAIN)))
    np.add(loss, size, out=loss, where=wrong)
    return loss.mean(axis=1, dtype=np.float64) / math.log(2)


def _squared_error(estimate: Any, truth: NDArray[np.complex128]) -> NDArray[np.float64]:
    error = (truth - _shaped("channel", estimate, truth.shape)).reshape(len(truth), -1)
    energy = np.vecdot(error, error).real
    if not np.isfinite(energy).all():
        raise ValueError("there is infinity or NaN in its channel")
    return energy / error.shape[1]


def _shaped(name: str, values: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != shape:
        found = f"shape {array.shape}" if array.ndim else type(values).__name__
        raise ValueError(f"its {name} must have shape {shape}, got {found}")
    return array
