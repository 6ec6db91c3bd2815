"""Two channels on one set of outputs, for a relative entropy.

The second is kept as logarithms, since its far tails matter wherever the first has mass.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropy._channel.distributions import UNDERFLOW, Density, Discrete, is_user_defined
from entropy._channel.emissions import Emissions
from entropy._channel.quadrature import TimeLimit
from entropy._channel.tabulation import (
    NATS_PER_TAIL_MASS,
    distinct_distributions,
    from_densities,
    from_masses,
    integrated,
    merged_columns,
    outputs_of,
)
from entropy._core.checks import Array, normalised
from entropy._core.information import TINY, log_or_minus_infinity
from entropy._core.labels import united

NEGLIGIBLE = 1e-30  # the probability of an output, for what it tells of the states
MAX_LOST_MASS = 1e-13  # of the first channel, where the second's likelihood is not known
MAX_UNSEEN_MASS = 1e-10  # of a distribution that the user defined
FAR = np.array([1e30, 1e60])  # where a tail's decay is measured, in spreads
MIXTURES = 6


class SharedOutputs(NamedTuple):
    first: Array  # likelihoods, (rows, outputs)
    is_possible: NDArray[np.bool_]  # where those are positive, however small
    second_logs: Array  # on the same scale, (rows, outputs)
    error: float = 0.0  # allowance in nats, which is infinite if the tails make the rate so

    def scaled(self, first_flows: Array, second_flows: Array) -> tuple[Array, Array, float]:
        """Both tables, with the second's outputs scaled to the first's marginal law.

        The relative entropy of the marginals, which comes third, is what the scaling takes away.
        """
        marginal = first_flows @ self.first
        seen = marginal > 0
        marginal, first, logs = marginal[seen], self.first[:, seen], self.second_logs[:, seen]
        is_lost = logs.max(axis=0) < UNDERFLOW / 2
        if marginal[is_lost].sum() > MAX_LOST_MASS:
            raise ValueError(
                "the second model's density is 0 in double precision at outputs that the first "
                "emits, so the rate is infinite or too large to find"
            )
        logs = np.where(is_lost, np.log(TINY), logs)
        peak = logs.max(axis=0)
        second = np.exp(logs - peak)
        other = second_flows @ second
        divergence = float(marginal @ (np.log(marginal) - np.log(other) - peak))
        posteriors = np.vstack([first / marginal, second / other])
        posteriors, marginal = posteriors[:, marginal > NEGLIGIBLE], marginal[marginal > NEGLIGIBLE]
        cells = np.log(posteriors + TINY).round(9)
        both = merged_columns(posteriors * marginal, cells)
        return both[: len(first)], both[len(first) :], divergence


def compared(
    first: Emissions, second: Emissions, accuracy: float, limit: TimeLimit
) -> SharedOutputs:
    are_matrices = [isinstance(each.rows, np.ndarray) for each in (first, second)]
    if all(are_matrices):
        return _of_matrices(first, second)
    if any(are_matrices):
        raise ValueError("the two models' outputs must both be matrices, or both be distributions")
    (mine, rows), (theirs, others) = (distinct_distributions(list(e.rows)) for e in (first, second))
    is_discrete = isinstance(mine[0], Discrete)
    if is_discrete != isinstance(theirs[0], Discrete):
        raise ValueError("one model's outputs are discrete, and the other's are continuous")
    table = (
        _of_masses(mine, theirs) if is_discrete else _of_densities(mine, theirs, accuracy, limit)
    )
    return SharedOutputs(
        table.first[rows], table.is_possible[rows], table.second_logs[others], table.error
    )


def _of_matrices(first: Emissions, second: Emissions) -> SharedOutputs:
    sides = "the first model's outputs", "the second's"
    size, *places = united(first.symbols, second.symbols, sides)
    mine, theirs = (np.zeros((len(each.rows), size)) for each in (first, second))
    for padded, given, columns in zip((mine, theirs), (first, second), places, strict=True):
        padded[:, columns] = normalised(np.asarray(given.rows))
    return SharedOutputs(mine, mine > 0, log_or_minus_infinity(theirs))


def _of_masses(first: Sequence[Discrete], second: Sequence[Discrete]) -> SharedOutputs:
    ends = np.hstack([each.law.location + each.law.ends for each in second])
    # The first may reach past the second's ends with a mass too small to be listed.
    around = np.hstack([each.around(ends[np.isfinite(ends)]) for each in first])
    outputs = np.union1d(outputs_of(first), around)
    table = from_masses(first, outputs)
    _check_nothing_unseen(first, [each.masses.probabilities.sum() for each in first])
    mine, theirs = (np.array([each.logpmf(outputs) for each in side]) for side in (first, second))
    losses = _losses(theirs.max(axis=0))
    beyond = max(each.masses.beyond for each in first)
    error = table.error * (1 + (table.likelihoods @ losses).max() / 10)
    error += NATS_PER_TAIL_MASS * beyond * losses.max()
    error += _far_tails([e.logpmf for e in first], [e.logpmf for e in second], spread=1)
    return SharedOutputs(table.likelihoods, _possible(first, mine), theirs, error)


def _of_densities(
    first: Sequence[Density], second: Sequence[Density], accuracy: float, limit: TimeLimit
) -> SharedOutputs:
    logits = np.random.default_rng(0).normal(size=(MIXTURES, len(second)))
    tilts = logits * np.linspace(0, 6, MIXTURES)[:, None]
    rule = integrated(first, accuracy, limit, [_LogLoss(first, second, tilt) for tilt in tilts])
    table = from_densities(first, rule)
    _check_nothing_unseen(first, rule.masses.sum(axis=1))
    mine, theirs = (_logs(side, rule.offsets, rule.origins) for side in (first, second))
    mine, theirs = mine.reshape(len(first), -1), theirs.reshape(len(second), -1)
    # A node that rounds onto an end of a support says nothing about either side of it.
    is_distinct = abs(rule.offsets) > 64 * np.spacing(abs(rule.origins))
    spread = max(each.spread for each in first)
    error = table.error * (1 + (table.likelihoods @ _losses(theirs.max(axis=0))).max() / 10)
    error += _far_tails([e.logpdf for e in first], [e.logpdf for e in second], spread)
    is_possible = _possible(first, mine) & is_distinct.ravel()
    return SharedOutputs(
        table.likelihoods, is_possible, theirs + np.log(rule.weights.ravel() + TINY), error
    )


class _LogLoss(NamedTuple):
    """About p |log q|, for the mean p of some densities and a mixture q of others."""

    first: Sequence[Density]
    second: Sequence[Density]
    log_weights: Array

    @property
    def spread(self) -> float:
        return max(each.spread for each in self.first)

    @property
    def breakpoints(self) -> Array:
        return np.hstack([each.breakpoints for each in self.second])

    def pdf(self, y: Any, origin: Any) -> Array:
        mean = sum(each.pdf(y, origin) for each in self.first) / len(self.first)
        logs = np.moveaxis(_logs(self.second, y, origin), 0, -1) + self.log_weights
        return mean * np.hypot(10, _losses(np.logaddexp.reduce(logs, axis=-1))) / 10


def _logs(channel: Sequence[Density], y: Array, origin: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.array([each.logpdf(y, origin) for each in channel])


def _losses(logs: Array) -> Array:
    """|log q|, with a stand-in where q is 0 or underflows."""
    return abs(np.where(logs > UNDERFLOW / 2, logs, np.log(TINY)))


def _possible(channel: Sequence[Density | Discrete], logs: Array) -> NDArray[np.bool_]:
    """A user's own formula may be 0 inside its support, where SciPy's only underflow."""
    least = [UNDERFLOW / 2 if is_user_defined(each) else -np.inf for each in channel]
    return logs > np.array(least)[:, None]


def _check_nothing_unseen(channel: Sequence[Density | Discrete], totals: Any) -> None:
    """There is no bound on what the second model makes of a mass that was not found."""
    for distribution, total in zip(channel, totals, strict=True):
        if is_user_defined(distribution) and 1 - total > MAX_UNSEEN_MASS:
            raise ValueError(
                f"channel: {1 - total:.2g} of a distribution's mass could not be found"
            )


def _far_tails(first: Sequence[Any], second: Sequence[Any], spread: float) -> float:
    """About the sum of p |log q| beyond any table, from the power at which it decays there.

    It is infinite if that power is too weak, as for a Cauchy law against a Gaussian one.
    """
    total = 0.0
    for y in (spread * FAR, -spread * FAR):
        with np.errstate(all="ignore"):
            log_p, log_q = (np.max([f(y) for f in side], axis=0) for side in (first, second))
        if min(log_p.min(), log_q.min()) > UNDERFLOW / 2:
            near, far = log_p + np.log(abs(y) * (1 + abs(log_q)))
            power = (near - far) / np.log(FAR[1] / FAR[0])
            total += np.exp(far) / power if power > 1e-9 else np.inf if far > np.log(TINY) else 0
    return total
