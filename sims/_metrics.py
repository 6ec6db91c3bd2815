"""From each frame's scores to a receiver's metrics."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sims import _intervals
from sims._intervals import UNKNOWN, Estimate, Moments

# One record per frame, stored as it is. NaN marks a score that the receiver does not give.
SCORES = np.dtype([("bit_errors", "<f4"), ("log_loss", "<f4"), ("channel_mse", "<f4")])
Scores = NDArray[np.void]

LABELS = {
    "ber": "bit error rate",
    "fer": "frame error rate",
    "channel_mse": "channel MSE / desired power",
    "log_loss": "log-loss (bits per bit)",
    "rate": "rate (bits per data symbol)",
    "rate_per_channel_use": "rate (bits per channel use)",
}
ERROR_RATES = ("ber", "fer")
RATES = ("rate", "rate_per_channel_use")
_SAMPLED = (*ERROR_RATES, "channel_mse", "log_loss")


@dataclass(frozen=True)
class Layout:
    """The sizes that turn a point's scores into rates."""

    n_symbols: int
    data_symbols: int
    bits_per_symbol: int
    counted_bits: int  # data bits in a frame, or message bits if it is coded
    block_frames: int

    def trials(self, metric: str) -> int:
        return self.counted_bits if metric == "ber" else 1

    def full_rate(self, metric: str) -> float:
        """The rate of a receiver that is never in doubt."""
        share = self.data_symbols / self.n_symbols if metric == "rate_per_channel_use" else 1
        return self.bits_per_symbol * share


def samples(scores: Scores, metric: str) -> NDArray[np.float64]:
    """Each frame's contribution to a metric."""
    if metric in ERROR_RATES:
        errors = scores["bit_errors"].astype(np.float64)
        return errors if metric == "ber" else np.minimum(errors, 1)
    return scores["log_loss" if metric in RATES else metric].astype(np.float64)


def differences(ours: Scores, theirs: Scores, metric: str) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):  # two infinite losses have no difference
        return samples(ours, metric) - samples(theirs, metric)


@dataclass
class Tally:
    """Running moments of one receiver's scores at one point."""

    layout: Layout
    moments: dict[str, Moments] = field(default_factory=lambda: dict.fromkeys(_SAMPLED, Moments()))

    def add(self, scores: Scores) -> None:
        for metric, moments in self.moments.items():
            self.moments[metric] = moments.including(samples(scores, metric))

    @property
    def frames(self) -> int:
        return self.moments["ber"].frames

    def gives(self, metric: str) -> bool:
        moments = self.moments["log_loss" if metric in RATES else metric]
        return moments.frames > 0 and not math.isnan(moments.total)

    def errors(self, metric: str) -> int | None:
        return round(self.moments[metric].total) if self.gives(metric) else None

    def estimate(self, metric: str) -> Estimate:
        if not self.gives(metric):
            return UNKNOWN
        if metric in ERROR_RATES:
            return _intervals.error_rate(self.moments[metric], self.layout.trials(metric))
        if metric in RATES:
            # A decoder that takes the LLRs at their word achieves 1 - log-loss per bit.
            loss, full = self.estimate("log_loss"), self.layout.full_rate(metric)
            limits = (loss.value, loss.high, loss.low)
            return Estimate(*(full * min(max(1 - limit, 0.0), 1.0) for limit in limits))
        return _intervals.positive_mean(self.moments[metric])


def difference(paired: Moments, metric: str, layout: Layout) -> Estimate:
    """A paired difference in a metric, from the frames' differences in its samples."""
    if not paired.frames or math.isnan(paired.total):
        return UNKNOWN
    if metric in ERROR_RATES:
        return _intervals.error_rate_difference(paired, layout.trials(metric))
    change = _intervals.signed_mean(paired)
    if metric in RATES:
        full = layout.full_rate(metric)
        return Estimate(-full * change.value, -full * change.high, -full * change.low)
    return change
