"""95% intervals that treat frames as the samples.

Errors on a fading link come in bursts, so the bits of a frame are not independent trials. Frames
are. Every interval here is built from the moments of one number per frame.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

_TAIL = 0.025
_NORMAL_QUANTILE = float(special.ndtri(1 - _TAIL))
_UNSEEN_FRAMES = 3.7  # -log(0.025): bad frames that could have been expected when none was seen


class IntervalEstimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def relative_error(self) -> float:
        """Half the interval's width over the estimate."""
        if self.low == self.high:
            return 0.0
        return (self.high - self.low) / (2 * self.value) if 0 < self.value < math.inf else math.inf


UNKNOWN = IntervalEstimate(math.nan, math.nan, math.nan)


class Moments(NamedTuple):
    """What the intervals need to know of one number per frame, times the frame's weight."""

    frames: int = 0
    total: float = 0.0
    squares: float = 0.0
    largest: float = 0.0
    nonzero: int = 0
    unweighted: float = 0.0  # the total of the numbers themselves
    plain_squares: float = 0.0  # what `squares` would be under plain sampling

    def including(self, numbers: NDArray[np.float64], weights: Any = 1.0) -> "Moments":
        values = numbers * weights
        return Moments(
            frames=self.frames + len(values),
            total=self.total + float(values.sum()),
            squares=self.squares + float(np.square(values).sum()),
            largest=max(self.largest, float(values.max())),
            nonzero=self.nonzero + int(np.count_nonzero(values)),
            unweighted=self.unweighted + float(numbers.sum()),
            plain_squares=self.plain_squares + float((values * numbers).sum()),
        )

    def with_one_more(self, value: float) -> "Moments":
        return self._replace(
            frames=self.frames + 1, total=self.total + value, squares=self.squares + value * value
        )

    @property
    def mean(self) -> float:
        return self.total / self.frames

    @property
    def variance(self) -> float:
        """The variance per frame, widened by Student's factor for having been estimated."""
        if self.frames < 2:
            return math.inf
        student = float(special.stdtrit(self.frames - 1, 1 - _TAIL)) / _NORMAL_QUANTILE
        spread = max(self.squares - self.total * self.mean, 0.0)
        return student**2 * spread / (self.frames - 1)

    @property
    def gain(self) -> float:
        """The variance under plain sampling over that with these weights."""
        plain, weighted = (x - self.total * self.mean for x in (self.plain_squares, self.squares))
        return max(plain, 0.0) / weighted if 0 < weighted < math.inf else 1.0


def error_rate(errors: Moments, trials: int) -> IntervalEstimate:
    """The rate of errors among `trials` per frame.

    This is the Clopper-Pearson interval on counts divided by the design effect: the variance of a
    frame's errors over the binomial variance. With one trial per frame it is Clopper-Pearson
    exactly. The upper limit allows for one more frame as bad as the worst so far, or worse while
    only a few bad frames have shown how long a burst can be.

    Examples
    --------
    >>> error_rate(Moments(frames=1000), trials=150)
    IntervalEstimate(value=0.0, low=0.0, high=0.0037)
    """
    if errors.total == 0:
        return IntervalEstimate(0.0, 0.0, _unseen_rate(errors.frames))
    wrong, right = _effective_counts(errors, trials)
    low = special.betaincinv(wrong, right + 1, _TAIL)
    burst = max(errors.largest, trials * 0.25**errors.nonzero)
    wrong, right = _effective_counts(errors.with_one_more(burst), trials)
    high = special.betaincinv(wrong, right, 1 - _TAIL) if right else 1.0
    return IntervalEstimate(errors.mean / trials, float(low), float(high))


def weighted_error_rate(errors: Moments, trials: int, max_weight: float) -> IntervalEstimate:
    """The rate of errors under importance sampling, where they are no longer counts."""
    if errors.total == 0:
        return IntervalEstimate(0.0, 0.0, _unseen_rate(errors.frames, max_weight))
    return IntervalEstimate(*(min(limit / trials, 1.0) for limit in positive_mean(errors)))


def _unseen_rate(frames: int, max_weight: float = 1.0) -> float:
    return min(1.0, _UNSEEN_FRAMES * max_weight / frames)


def _effective_counts(errors: Moments, trials: int) -> tuple[float, float]:
    """The wrong and right outcomes of independent trials that would tell as much."""
    binomial_variance = errors.mean * (1 - errors.mean / trials)
    effect = errors.variance / binomial_variance if binomial_variance > 0 else trials
    effect = min(max(effect, 1.0), trials)
    return errors.total / effect, max(errors.frames * trials - errors.total, 0.0) / effect


def positive_mean(values: Moments) -> IntervalEstimate:
    """The mean of a loss that a few bad frames may dominate.

    The limits are quantiles of a gamma law with the mean's moments. The upper one allows for one
    more frame as bad as the worst so far.
    """
    if values.mean <= 0:
        return signed_mean(values)
    if values.frames < 2 or values.mean == math.inf:
        return IntervalEstimate(values.mean, 0.0, math.inf)
    low = _gamma_quantile(values, _TAIL)
    high = _gamma_quantile(values.with_one_more(values.largest), 1 - _TAIL)
    return IntervalEstimate(values.mean, low, max(high, values.mean))


def _gamma_quantile(values: Moments, probability: float) -> float:
    scale = values.variance / values.total
    if not scale:
        return values.mean
    return scale * float(special.gammaincinv(values.mean / scale, probability))


def signed_mean(values: Moments) -> IntervalEstimate:
    """Student's interval for a mean."""
    if not math.isfinite(values.mean):
        return IntervalEstimate(values.mean, -math.inf, math.inf)
    margin = _NORMAL_QUANTILE * math.sqrt(values.variance / values.frames)
    return IntervalEstimate(values.mean, values.mean - margin, values.mean + margin)


def error_rate_difference(differences: Moments, trials: int, max_weight: float) -> IntervalEstimate:
    """The difference of two error rates, from each frame's difference in errors."""
    if not differences.nonzero:
        bound = _unseen_rate(differences.frames, max_weight)
        return IntervalEstimate(0.0, -bound, bound)
    limits = (min(max(limit / trials, -1.0), 1.0) for limit in signed_mean(differences))
    return IntervalEstimate(*limits)
