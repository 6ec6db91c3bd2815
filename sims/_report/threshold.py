"""The SNR at which a curve of error rates falls to a target."""

import math

from sims._data.intervals import IntervalEstimate


def required_snr(curve: dict[float, IntervalEstimate], target: float) -> IntervalEstimate:
    """Interpolate the log of the error rate; the limits are where the curve's own limits cross.

    A point with no errors counts at its upper bound. The estimate is NaN unless the target lies
    between two points, and a limit is infinite if its crossing lies beyond them.

    Examples
    --------
    >>> curve = {0: IntervalEstimate(1e-2, 1e-2, 1e-2), 10: IntervalEstimate(1e-4, 1e-4, 1e-2)}
    >>> [round(limit, 6) for limit in required_snr(curve, 1e-3)]
    [5.0, 5.0, inf]
    """
    points = sorted(curve.items())
    value = _crossing([(snr, rate.value or rate.high) for snr, rate in points], target)
    low = _crossing([(snr, rate.low) for snr, rate in points], target)
    high = _crossing([(snr, rate.high) for snr, rate in points], target)
    low = points[-1][0] if low == math.inf else low
    high = points[0][0] if high == -math.inf else high
    return IntervalEstimate(value if math.isfinite(value) else math.nan, low, high)


def _crossing(points: list[tuple[float, float]], target: float) -> float:
    """The first crossing: later points may have too few errors to tell."""
    below = [index for index, (_, rate) in enumerate(points) if rate <= target]
    if not below:
        return math.inf
    if below[0] == 0:
        return -math.inf
    (left, before), (right, after) = points[below[0] - 1 : below[0] + 1]
    share = math.log(before / target) / math.log(before / after) if after else 0.0
    return left + share * (right - left)
