"""From each frame's scores to a receiver's metrics."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sims._data import intervals
from sims._data.intervals import UNKNOWN, Estimate, Moments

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
class Sizes:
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


@dataclass
class Tally:
    """Running moments of one receiver's scores at one point."""

    layout: Sizes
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
            return intervals.error_rate(self.moments[metric], self.layout.trials(metric))
        if metric in RATES:
            return _rate(self.moments["log_loss"], self.layout.full_rate(metric))
        return intervals.positive_mean(self.moments[metric])


@dataclass
class Comparison:
    """Running moments of two receivers' samples of one metric, on the same frames."""

    layout: Sizes
    metric: str
    ours: Moments = field(default_factory=Moments)
    theirs: Moments = field(default_factory=Moments)
    paired: Moments = field(default_factory=Moments)

    def add(self, our_scores: Scores, their_scores: Scores) -> None:
        ours, theirs = samples(our_scores, self.metric), samples(their_scores, self.metric)
        self.ours, self.theirs = self.ours.including(ours), self.theirs.including(theirs)
        with np.errstate(invalid="ignore"):  # two infinite losses have no difference
            self.paired = self.paired.including(ours - theirs)

    def estimate(self) -> Estimate:
        """Ours less theirs."""
        if not self.paired.frames or math.isnan(self.paired.total):
            return UNKNOWN
        if self.metric in ERROR_RATES:
            return intervals.error_rate_difference(self.paired, self.layout.trials(self.metric))
        if self.metric in RATES:
            return self._rate_difference(self.layout.full_rate(self.metric))
        return intervals.signed_mean(self.paired)

    def _rate_difference(self, full: float) -> Estimate:
        if max(self.ours.mean, self.theirs.mean) > 1:  # a rate stays at 0 while its loss grows
            ours, theirs = _rate(self.ours, full), _rate(self.theirs, full)
            low, high = ours.low - theirs.high, ours.high - theirs.low
            return Estimate(ours.value - theirs.value, low, high)
        change = intervals.signed_mean(self.paired)
        return Estimate(-full * change.value, -full * change.high, -full * change.low)


def _rate(log_loss: Moments, full: float) -> Estimate:
    """A decoder that takes the LLRs at their word achieves 1 - log-loss per bit."""
    loss = intervals.positive_mean(log_loss)
    limits = (loss.value, loss.high, loss.low)
    return Estimate(*(full * min(max(1 - limit, 0.0), 1.0) for limit in limits))
