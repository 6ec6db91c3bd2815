"""From each frame's scores to a receiver's metrics.

A metric is a quantity, such as "ber", of the desired user. Another wanted user's has that user's
table in front, as in "interferer.ber".
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sims._common.checks import check_choice
from sims._data import intervals
from sims._data.intervals import UNKNOWN, IntervalEstimate, Moments

Scores = NDArray[np.void]  # a record for each frame, of the type `Sizes.record`
SCORE_FIELDS = ("bit_errors", "log_loss", "channel_mse")

SUM_RATE = "sum_rate"
_USER_LABELS = {
    "ber": "bit error rate",
    "fer": "frame error rate",
    "channel_mse": "channel MSE / user's power",
    "log_loss": "log-loss (bits per bit)",
    "rate": "rate (bits per data symbol)",
    "rate_per_channel_use": "rate (bits per channel use)",
}
LABELS = _USER_LABELS | {SUM_RATE: "sum rate (bits per channel use)"}
ERROR_COUNTS = {"ber": "bit_errors", "fer": "frame_errors"}
_AVERAGED = ("ber", "fer", "channel_mse", "log_loss")


def split(metric: str) -> tuple[str, str]:
    """The user's prefix, and the quantity.

    >>> split("interferers.far.ber"), split("ber")
    (('interferers.far.', 'ber'), ('', 'ber'))
    """
    user, dot, quantity = metric.rpartition(".")
    return user + dot, quantity


def is_error_rate(metric: str) -> bool:
    return split(metric)[1] in ERROR_COUNTS


def is_rate(metric: str) -> bool:
    return split(metric)[1] in ("rate", "rate_per_channel_use", SUM_RATE)


def metric_label(metric: str) -> str:
    prefix, quantity = split(metric)
    return LABELS[quantity] + (f" of {prefix[:-1]}" if prefix else "")


@dataclass(frozen=True)
class UserSizes:
    """What one wanted user sends in a frame."""

    prefix: str  # of its metrics
    data_symbols: int
    bits_per_symbol: int
    counted_bits: int  # data bits, or message bits if it is coded


@dataclass(frozen=True)
class Sizes:
    """What turns a point's scores into metrics."""

    n_symbols: int
    block_frames: int
    users: list[UserSizes]
    max_weight: float = 1.0  # of a frame; above 1 under importance sampling

    @property
    def weighted(self) -> bool:
        return self.max_weight > 1

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """One frame's scores as they are stored. NaN marks one that the receiver does not give."""
        per_user: list[Any] = [(name, "<f4", (len(self.users),)) for name in SCORE_FIELDS]
        return np.dtype(per_user + [("weight", "<f8")] * self.weighted)

    @cached_property
    def columns(self) -> dict[str, int]:
        """Where each user's scores lie, by its prefix."""
        return {user.prefix: column for column, user in enumerate(self.users)}

    def trials(self, metric: str) -> int:
        prefix, quantity = split(metric)
        return self.users[self.columns[prefix]].counted_bits if quantity == "ber" else 1

    def full_rate(self, metric: str) -> float:
        """The rate of a receiver that is always sure, and right."""
        if metric == SUM_RATE:
            return sum(map(self.full_rate, self.parts(metric)))
        prefix, quantity = split(metric)
        user = self.users[self.columns[prefix]]
        share = 1 if quantity == "rate" else user.data_symbols / self.n_symbols
        return user.bits_per_symbol * share

    def parts(self, rate: str) -> list[str]:
        """The rates of single users that add up to this one."""
        each = [user.prefix + "rate_per_channel_use" for user in self.users]
        return each if rate == SUM_RATE else [rate]

    def samples(self, scores: Scores, metric: str) -> NDArray[np.float64]:
        """Each frame's part in a metric: its errors, or for a rate, its loss per bit."""
        if metric == SUM_RATE:
            shares = [self.full_rate(part) / self.full_rate(metric) for part in self.parts(metric)]
            return (scores["log_loss"] * shares).sum(axis=1)
        prefix, quantity = split(_averaged(metric))
        field = "bit_errors" if quantity in ERROR_COUNTS else quantity
        values = scores[field][:, self.columns[prefix]].astype(np.float64)
        return np.minimum(values, 1) if quantity == "fer" else values

    def weights(self, scores: Scores) -> NDArray[np.float64] | float:
        return scores["weight"] if self.weighted else 1.0


def metric_names(points: Iterable[Sizes]) -> list[str]:
    """Every metric that some point has."""
    prefixes = dict.fromkeys(user.prefix for sizes in points for user in sizes.users)
    names = [prefix + quantity for prefix in prefixes for quantity in _USER_LABELS]
    return names + [SUM_RATE] * (len(prefixes) > 1)


def check_metric(metric: Any, names: Collection[str]) -> None:
    if metric == SUM_RATE and metric not in names:
        raise ValueError("sum_rate needs a second wanted user: one with pilots or a preamble")
    check_choice("metric", metric, names)


def _averaged(metric: str) -> str:
    """The metric whose moments give this one."""
    return split(metric)[0] + "log_loss" if is_rate(metric) and metric != SUM_RATE else metric


class Tally:
    """Running moments of one receiver's scores at one point."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        metrics = [user.prefix + quantity for user in sizes.users for quantity in _AVERAGED]
        self._moments = dict.fromkeys([*metrics, SUM_RATE], Moments())

    def add(self, scores: Scores) -> None:
        weights = self.sizes.weights(scores)
        for metric, moments in self._moments.items():
            self._moments[metric] = moments.including(self.sizes.samples(scores, metric), weights)

    @property
    def frames(self) -> int:
        return self._moments["ber"].frames

    def gives(self, metric: str) -> bool:
        moments = self._moments.get(_averaged(metric), Moments())
        return moments.frames > 0 and not math.isnan(moments.total)

    def errors(self, metric: str) -> int | None:
        """As they were seen, whatever the weights."""
        return round(self._moments[metric].unweighted) if self.gives(metric) else None

    def effective_frames(self, metric: str) -> float:
        """The frames that plain sampling would need, to know the metric as well."""
        if not (self.sizes.weighted and self.gives(metric)):
            return self.frames
        moments = self._moments[_averaged(metric)]
        return self.frames * (moments.gain if moments.total else 1 / self.sizes.max_weight)

    def effective_errors(self, metric: str) -> float:
        """The errors that plain sampling would see in that many frames."""
        if not self.gives(metric):
            return 0.0
        return self._moments[metric].total * (self.effective_frames(metric) / self.frames)

    def estimate(self, metric: str) -> IntervalEstimate:
        if not self.gives(metric):
            return UNKNOWN
        if is_rate(metric):
            return self._rate(metric)
        if not is_error_rate(metric):
            return intervals.positive_mean(self._moments[metric])
        errors, trials = self._moments[metric], self.sizes.trials(metric)
        if self.sizes.weighted:
            return intervals.weighted_error_rate(errors, trials, self.sizes.max_weight)
        return intervals.error_rate(errors, trials)

    def held_at_zero(self, rate: str) -> bool:
        """Whether some user's LLRs mislead so badly that a decoder would do better to guess."""
        losses = (self._moments[_averaged(part)].mean for part in self.sizes.parts(rate))
        return self.gives("ber") and any(loss > 1 for loss in losses)

    def _rate(self, metric: str) -> IntervalEstimate:
        """A decoder that takes LLRs at their word achieves 1 - log-loss per bit, or else 0.

        The information rate, which has no LLRs, is left just as it was estimated.
        """
        if metric == SUM_RATE and self.held_at_zero(metric):
            parts = map(self._rate, self.sizes.parts(metric))
            return IntervalEstimate(*map(sum, zip(*parts, strict=True)))
        loss = intervals.positive_mean(self._moments[_averaged(metric)])
        least = 0.0 if self.gives("ber") else -math.inf
        limits = (loss.value, loss.high, loss.low)
        return IntervalEstimate(*(self.sizes.full_rate(metric) * max(1 - x, least) for x in limits))


class Comparison:
    """Running moments of the difference between two receivers in one metric, frame by frame."""

    def __init__(self, ours: Tally, theirs: Tally, metric: str) -> None:
        self._tallies, self._sizes, self._metric = (ours, theirs), ours.sizes, metric
        self.paired = Moments()

    def add(self, *both: Scores) -> None:
        if all(tally.gives(self._metric) for tally in self._tallies):
            ours, theirs = (self._sizes.samples(scores, self._metric) for scores in both)
            with np.errstate(invalid="ignore"):  # two infinite losses have no difference
                self.paired = self.paired.including(ours - theirs, self._sizes.weights(both[0]))

    def estimate(self) -> IntervalEstimate:
        """Ours less theirs."""
        metric, sizes = self._metric, self._sizes
        if not self.paired.frames or math.isnan(self.paired.total):
            return UNKNOWN
        if is_error_rate(metric):
            trials = sizes.trials(metric)
            return intervals.error_rate_difference(self.paired, trials, sizes.max_weight)
        change = intervals.signed_mean(self.paired)
        if not is_rate(metric):
            return change
        if any(tally.held_at_zero(metric) for tally in self._tallies):
            ours, theirs = (tally.estimate(metric) for tally in self._tallies)
            low, high = ours.low - theirs.high, ours.high - theirs.low
            return IntervalEstimate(ours.value - theirs.value, low, high)
        full = sizes.full_rate(metric)
        return IntervalEstimate(-full * change.value, -full * change.high, -full * change.low)
