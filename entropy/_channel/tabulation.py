"""Any channel as a finite table of likelihoods, which is all that the solvers see of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from entropy._channel.distributions import Continuous, Density, Discrete, is_user_defined
from entropy._channel.emissions import Emissions
from entropy._channel.from_scipy import adapted
from entropy._channel.quadrature import Integrand, Quadrature, TimeLimit, quadrature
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
BUILTIN_ROUNDING = 1e-13  # of the total mass of one of SciPy's own distributions
WORTH_FINDING = 1e-12  # mass missing from a density that the user defined
FINEST = 1e-15  # accuracy
MAX_BINS = 2**22  # distributions times cells
# Generous nats of error per unit of mass: mislaid by rounding, or left beyond the table.
NATS_PER_ROUNDED_MASS, NATS_PER_TAIL_MASS = 4.0, 1000.0
UNSEEN_ENTROPY = 40.0  # nats allowed to the outputs within a mass that was not found


class Tabulation(NamedTuple):
    likelihoods: Array  # (rows, outputs), row-stochastic
    entropies: Array  # (rows,), of the channel itself: differential for densities
    error: float = 0.0  # allowance, in nats, for standing in for the channel; 0 for a matrix
    differential: bool = False


def tabulate(emissions: Emissions, accuracy: float, limit: TimeLimit) -> Tabulation:
    """Tabulate an emission matrix exactly, or distributions to about `accuracy` nats."""
    if isinstance(emissions.rows, np.ndarray):
        matrix = normalised(emissions.rows)
        table = Tabulation(matrix.compress(matrix.any(axis=0), axis=1), entropy(matrix))
        at_most("distinguishable outputs", table.likelihoods.shape[1], MAX_OUTPUTS)
        return table
    channel, rows = distinct_distributions(emissions.rows)
    if isinstance(channel[0], Discrete):
        table = from_masses(channel, outputs_of(channel))
    else:
        table = from_densities(channel, integrated(channel, accuracy, limit))
    while (pooled := _pooled(table.likelihoods, accuracy)).shape[1] > MAX_OUTPUTS:
        accuracy *= 10
    return _with_rows(table._replace(likelihoods=pooled, error=table.error + accuracy), rows)


def binned(emissions: Emissions, cells: int, limit: TimeLimit) -> Tabulation:
    """A table for error probabilities, whose integrands have kinks that quadrature would miss.

    Each panel of a density is cut into `cells` bins, or fewer if there would be too many.
    """
    if isinstance(emissions.rows, np.ndarray):
        return tabulate(emissions, FINEST, limit)
    channel, rows = distinct_distributions(emissions.rows)
    if isinstance(channel[0], Discrete):
        return _with_rows(from_masses(channel, outputs_of(channel)), rows)
    rule = integrated(channel, FINEST, limit)
    table = from_densities(channel, rule)
    masses = rule.cell_masses(int(np.clip(MAX_BINS / len(rows) / len(rule.weights), 2, cells)))
    likelihoods, error = normalised(masses.reshape(len(channel), -1)), _binning_loss(masses)
    return _with_rows(table._replace(likelihoods=likelihoods, error=table.error + error), rows)


def _binning_loss(masses: Array) -> float:
    """What bins can add to an error probability, from (distributions, panels, cells) masses.

    A bin that straddles a decision's threshold costs less than its mass times the change of the
    posterior across it; each panel is charged for its worst. Blurring costs the square of a mass.
    """
    total = masses.sum(axis=0)
    changes = abs(np.diff(masses / (total + TINY))).sum(axis=0)
    straddling = (changes * np.minimum(total[:, 1:], total[:, :-1])).max(axis=1).sum()
    return float(straddling / 4 + (masses.max(axis=(0, 2)) ** 2).sum())


def _with_rows(table: Tabulation, rows: list[int]) -> Tabulation:
    at_most("edges times outputs", len(rows) * table.likelihoods.shape[1], MAX_KERNEL)
    return table._replace(likelihoods=table.likelihoods[rows], entropies=table.entropies[rows])


def distinct_distributions(given: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """Each distribution once, all discrete or all densities, and which one each of `given` is."""
    places: dict[Any, int] = {}
    rows = [places.setdefault(distribution, len(places)) for distribution in given]
    at_most("output distributions", len(places), MAX_DISTRIBUTIONS)
    channel = [adapted(distribution) for distribution in places]
    if len({isinstance(each, Discrete) for each in channel}) > 1:
        raise ValueError("channel mixes discrete and continuous distributions")
    return channel, rows


def outputs_of(channel: Sequence[Discrete]) -> Array:
    outputs = np.empty(0)
    for distribution in channel:
        outputs = np.union1d(outputs, distribution.masses.outputs)
        at_most("distributions times outputs", len(channel) * len(outputs), MAX_KERNEL)
    return outputs


def from_masses(channel: Sequence[Discrete], outputs: Array) -> Tabulation:
    masses = np.zeros((len(channel), len(outputs)))
    for row, distribution in zip(masses, channel, strict=True):
        row[outputs.searchsorted(distribution.masses.outputs)] = distribution.masses.probabilities
    beyond = max(distribution.masses.beyond for distribution in channel)
    error = _missing_mass_cost(channel, masses) + NATS_PER_TAIL_MASS * beyond
    return Tabulation(normalised(masses), entropy(normalised(masses)), error)


def integrated(
    channel: Sequence[Density], accuracy: float, limit: TimeLimit, more: Sequence[Integrand] = ()
) -> Quadrature:
    """A rule for the densities and for `more`, found anew if it misses some distant peak."""
    rule = quadrature([*channel, *more], accuracy, limit)
    deficits = 1 - rule.masses[: len(channel)].sum(axis=1)
    lacking = [
        density
        for density, deficit in zip(channel, deficits, strict=True)
        if isinstance(density, Continuous) and is_user_defined(density) and deficit > WORTH_FINDING
    ]
    if lacking and rule.seconds < limit.seconds / 50:  # the scan takes far more points
        for density in lacking:
            density.add_peaks()
        rule = quadrature([*channel, *more], accuracy, limit)
    return rule._replace(densities=rule.densities[: len(channel)])


def from_densities(channel: Sequence[Density], rule: Quadrature) -> Tabulation:
    masses = rule.masses
    error = _missing_mass_cost(channel, masses) + 2 * rule.error + NATS_PER_TAIL_MASS * rule.beyond
    likelihoods = normalised(masses)
    entropies = entropy(likelihoods) + likelihoods @ np.log(rule.weights.ravel() + TINY)
    # Mass that is lost at a pole is lost where the density is greatest.
    nats_at_poles = 2 * (np.log(rule.densities.max(axis=(1, 2))) + entropies).max()
    error += nats_at_poles * abs(masses.sum(axis=1) - 1).max()
    return Tabulation(likelihoods, entropies, error, differential=True)


def _missing_mass_cost(channel: Sequence[Density | Discrete], masses: Array) -> float:
    """Mass m that lies somewhere unseen adds about m log(1 / m) nats, and its own entropy."""
    deficits = 1 - masses.sum(axis=1)
    worst = abs(deficits).max()
    if not worst <= MAX_MISSING_MASS:
        raise ValueError(
            f"channel: a distribution's total probability is off by {worst:.2g} when tabulated; "
            "it is too wide, too heavy-tailed or too singular for double precision"
        )
    rounding = [0 if is_user_defined(each) else BUILTIN_ROUNDING for each in channel]
    unseen = max((deficits - rounding).max(), 0)
    return NATS_PER_ROUNDED_MASS * worst + unseen * (UNSEEN_ENTROPY - np.log(unseen + TINY))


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
    return merged_columns(likelihoods, cells)


def merged_columns(likelihoods: Array, cells: Array) -> Array:
    """Add up the columns of `likelihoods` that have equal columns of `cells`."""
    order = np.lexsort(cells)
    starts = np.flatnonzero(np.r_[True, np.diff(cells[:, order]).any(axis=0)])
    return np.add.reduceat(likelihoods[:, order], starts, axis=1)
