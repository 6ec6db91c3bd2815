"""Any channel as a finite table of likelihoods, which is all that the solvers see of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from entropy._channel.distributions import Density, Discrete, adapted
from entropy._channel.quadrature import TimeLimit, quadrature
from entropy._core.checks import (
    MAX_DISTRIBUTIONS,
    MAX_KERNEL,
    MAX_OUTPUTS,
    Array,
    at_most,
    normalised,
)
from entropy._core.information import TINY, entropy

MAX_MISSING_MASS = 1e-5
# Generous nats of error per unit of mass: mislaid by inexact densities, or left beyond the table.
NATS_PER_MISSING_MASS, NATS_PER_TAIL_MASS = 4.0, 1000.0


class Tabulation(NamedTuple):
    likelihoods: Array  # (rows, outputs), row-stochastic
    entropies: Array  # (rows,), of the channel itself: differential for densities
    error: float = 0.0  # allowance, in nats, for standing in for the channel; 0 for a matrix
    differential: bool = False


def tabulate(
    emissions: np.ndarray | Sequence[Any], accuracy: float, limit: TimeLimit
) -> Tabulation:
    """Tabulate an emission matrix exactly, or distributions to about `accuracy` nats."""
    if isinstance(emissions, np.ndarray):
        matrix = normalised(emissions)
        table = Tabulation(matrix[:, matrix.any(axis=0)], entropy(matrix))
    else:
        table = _from_distributions(emissions, accuracy, limit)
    at_most("distinguishable outputs", table.likelihoods.shape[1], MAX_OUTPUTS)
    return table


def _from_distributions(emissions: Sequence[Any], accuracy: float, limit: TimeLimit) -> Tabulation:
    distinct = list(dict.fromkeys(emissions))
    at_most("output distributions", len(distinct), MAX_DISTRIBUTIONS)
    channel = [adapted(distribution) for distribution in distinct]
    discrete = [each for each in channel if isinstance(each, Discrete)]
    densities = [each for each in channel if not isinstance(each, Discrete)]
    if discrete and densities:
        raise ValueError("channel mixes discrete and continuous distributions")
    table = _from_masses(discrete) if discrete else _from_densities(densities, accuracy, limit)
    rows = [distinct.index(distribution) for distribution in emissions]
    while (pooled := _pooled(table.likelihoods, accuracy)).shape[1] > MAX_OUTPUTS:
        accuracy *= 10
    at_most("edges times outputs", len(rows) * pooled.shape[1], MAX_KERNEL)
    return Tabulation(
        pooled[rows], table.entropies[rows], table.error + accuracy, table.differential
    )


def _from_masses(channel: Sequence[Discrete]) -> Tabulation:
    outputs, columns, beyond = np.empty(0), [], 0.0
    for distribution in channel:
        points, pmf, tail = distribution.masses()
        outputs, beyond = np.union1d(outputs, points), max(beyond, tail)
        at_most("distributions times outputs", len(channel) * len(outputs), MAX_KERNEL)
        columns.append((points, pmf))
    masses = np.zeros((len(channel), len(outputs)))
    for row, (points, pmf) in zip(masses, columns, strict=True):
        row[np.searchsorted(outputs, points)] = pmf
    error = NATS_PER_MISSING_MASS * _missing_mass(masses) + NATS_PER_TAIL_MASS * beyond
    return Tabulation(normalised(masses), entropy(normalised(masses)), error)


def _from_densities(channel: Sequence[Density], accuracy: float, limit: TimeLimit) -> Tabulation:
    rule = quadrature(channel, accuracy, limit)
    masses = rule.densities * rule.weights
    missing = _missing_mass(masses)
    likelihoods = normalised(masses)
    entropies = entropy(likelihoods) + (likelihoods * np.log(rule.weights + TINY)).sum(axis=1)
    # Mass that is lost at a pole is lost where the density is greatest.
    nats_per_mass = (
        NATS_PER_MISSING_MASS + 2 * (np.log(rule.densities.max(axis=1)) + entropies).max()
    )
    error = 2 * rule.error + nats_per_mass * missing + NATS_PER_TAIL_MASS * rule.beyond
    return Tabulation(likelihoods, entropies, error, differential=True)


def _missing_mass(masses: Array) -> float:
    missing = abs(masses.sum(axis=1) - 1).max()
    if not missing <= MAX_MISSING_MASS:
        raise ValueError(
            f"channel: a distribution's total probability is off by {missing:.2g} when tabulated; "
            "it is too wide, too heavy-tailed or too singular for double precision"
        )
    return missing


def _pooled(likelihoods: Array, accuracy: float) -> Array:
    """Merge outputs that say nearly the same about the state.

    Merging loses about the outputs' mass times the squared Hellinger distance between their
    posteriors. So the lighter an output, the coarser the cell that its posterior is rounded to.
    """
    likelihoods = likelihoods[:, likelihoods.any(axis=0)]
    mass = likelihoods.sum(axis=0)
    affordable_loss = accuracy / (40 * len(mass))  # 40 bounds the logarithm that comes with it
    level = np.clip(np.ceil(np.log2(mass / affordable_loss) / 2), 0, None)
    cells = np.vstack([level, np.round(np.sqrt(likelihoods / mass) * 2**level)])
    order = np.lexsort(cells)
    starts = np.flatnonzero(np.r_[True, np.diff(cells[:, order]).any(axis=0)])
    return np.add.reduceat(likelihoods[:, order], starts, axis=1)
