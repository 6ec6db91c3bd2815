"""Check what a receiver returned, and score it against the truth frame by frame."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hmmjoint as hj
from sims._data.metrics import Scores
from sims._study.plugins import shaped
from sims._study.scenario import Batch, Scenario

_CERTAIN = 80  # exp(-80) adds nothing, and beyond it single precision slows on subnormals


def llr_of(output: Any, shape: tuple[int, ...]) -> NDArray[np.floating]:
    """The LLRs of a Posterior, or of a bare array."""
    llr = shaped("LLRs", getattr(output, "llr", output), shape)
    if llr.dtype.kind not in "fi":
        raise TypeError(
            f"its LLRs must be real numbers, log P(0) / P(1), got {llr.dtype}."
            " For hard bits, return 1.0 - 2 * bits"
        )
    if np.isnan(llr).any():
        raise ValueError("there is NaN in its LLRs")
    return llr


def detector_scores(output: Any, batch: Batch, scenario: Scenario, told: hj.Link) -> Scores:
    """A further user is scored if the receiver was told of it truly enough to give its bits."""
    scores, truths, link = _blank(batch, scenario), batch.frames.users, scenario.link
    beliefs = [output]
    if isinstance(output, hj.Posterior) and len(told.users) == len(link.users):
        beliefs += output.users[1:]
    for column, k in enumerate(scenario.wanted):
        if k == 0 or (
            k < len(beliefs)
            and beliefs[k].llr is not None
            and told.users[k].bits_in(scenario.n_symbols)
            == scenario.sizes.users[column].counted_bits
        ):
            _score_user(scores, column, beliefs[k], truths[k], link.users[k].power)
    return scores


def _score_user(scores: Scores, column: int, belief: Any, truth: Any, power: float) -> None:
    llr = llr_of(belief, truth.bits.shape)
    wrong = (llr < 0) != truth.bits.astype(bool)
    scores["bit_errors"][:, column] = np.count_nonzero(wrong, axis=1)
    with np.errstate(over="ignore"):  # a loss too large to store is as good as infinite
        scores["log_loss"][:, column] = _log_loss(llr, wrong)
        if getattr(belief, "channel", None) is not None:
            scores["channel_mse"][:, column] = _squared_error(belief.channel, truth.channel) / power


def decoder_scores(message: NDArray[np.int8], batch: Batch, scenario: Scenario) -> Scores:
    scores = _blank(batch, scenario)
    scores["bit_errors"][:, 0] = np.count_nonzero(message != batch.bits, axis=1)
    return scores


def density_scores(density: NDArray[np.float64], batch: Batch, scenario: Scenario) -> Scores:
    """The log-loss of the joint posterior, -log2 p(x | y), from log2 p(y | x) / p(y)."""
    scores = _blank(batch, scenario)
    scores["log_loss"][:, 0] = 1 - density / batch.bits.shape[1]
    return scores


def _blank(batch: Batch, scenario: Scenario) -> Scores:
    scores = np.full(len(batch.bits), math.nan, scenario.sizes.record)
    if scenario.sizes.weighted:
        scores["weight"] = batch.weights
    return scores


def _log_loss(llr: NDArray[np.floating], wrong: NDArray[np.bool_]) -> NDArray[np.float64]:
    """-log2 P(the bit sent), which is log(1 + exp(-|L|)), plus |L| where the sign is wrong."""
    size = np.abs(llr, dtype=np.float32)
    loss = np.log1p(np.exp(-np.minimum(size, _CERTAIN)))
    np.add(loss, size, out=loss, where=wrong)
    return loss.mean(axis=1, dtype=np.float64) / math.log(2)


def _squared_error(estimate: Any, truth: NDArray[np.complex128]) -> NDArray[np.float64]:
    error = (truth - shaped("channel", estimate, truth.shape)).reshape(len(truth), -1)
    energy = np.vecdot(error, error).real
    if not np.isfinite(energy).all():
        raise ValueError("there is infinity or NaN in its channel")
    return energy / error.shape[1]
