"""One adaptive quadrature rule for all the densities of a channel.

Every integral that an entropy rate needs has the form of m log m, for some mixture m of the
densities. So panels are split until a spread of such mixtures is integrated accurately.
"""

from collections.abc import Sequence
from time import thread_time
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.polynomial import legendre

from entropy._channel.distributions import NEGLIGIBLE_MASS
from entropy._core.checks import Array, Indices, at_most, normalised
from entropy._core.information import TINY, x_log_x
from entropy._core.options import Options
from entropy._core.progress import progress_bar

TABULATING = 10.0  # seconds at effort=1; only densities that SciPy finds numerically need them
MAX_DEPTH = 60
MAX_PANELS = 2048  # being split at one time
MAX_REACH = 1e150  # of a tail, in spreads
SHORTEST = TINY * 2.0**40  # panel that is split
MIXTURES = 48
MAX_VALUES = 2**24  # nodes times distributions
BLOCK = 2**17  # panels times functions integrated at once
DENSITY_NOISE = 2e-14  # relative; splitting cannot get below the noise of SciPy's densities

Rows = TypeVar("Rows", "Panels", "Integrals")


class Integrand(Protocol):
    """A density, or any other positive function that the nodes must resolve."""

    @property
    def spread(self) -> float: ...

    @property
    def breakpoints(self) -> Array: ...

    def pdf(self, y: Any, origin: Any) -> Array: ...


class Rule(NamedTuple):
    """Nodes and weights on [0, 1]."""

    nodes: Array
    weights: Array


def _gauss(size: int) -> Rule:
    nodes, weights = legendre.leggauss(size)
    return Rule((nodes + 1) / 2, weights / 2)


def _lobatto(size: int) -> Rule:
    """A rule that looks just inside both ends, where a kink could hide from Gauss's nodes."""
    polynomial = legendre.Legendre.basis(size - 1)
    nodes = np.r_[-1, polynomial.deriv().roots().real, 1]  # typed complex from NumPy 2.5
    return Rule(np.clip((nodes + 1) / 2, 1e-15, 1 - 1e-15), normalised(polynomial(nodes) ** -2.0))


# One even and one odd, or both would miss a jump near the middle by the same amount.
RULE, CHECK_RULE = _gauss(16), _lobatto(21)


class Panels(NamedTuple):
    """Stretches from origin + near to origin + far.

    A panel that touches its origin is linear. The others are geometric, which resolves both a
    pole at the origin and a power-law tail with few panels.
    """

    origin: Array
    near: Array
    far: Array
    depth: Indices  # how many splits made the panel

    def place(self, rule: Rule) -> tuple[Array, Array]:
        """Offsets from the origin and weights, each of shape (panels, nodes)."""
        near, far = self.near[:, None], self.far[:, None]
        linear = near == 0
        base = np.where(linear, far, near)
        growth = np.log1p((far - base) / base)
        offsets = base * np.where(linear, rule.nodes, np.exp(growth * rule.nodes))
        return offsets, rule.weights * abs(np.where(linear, far, growth * offsets))

    def split(self) -> "Panels":
        origin, near, far, depth = self
        # A linear panel that keeps failing has trouble at its origin: close in ever faster.
        shrink = 2.0 ** (2 ** np.clip(depth - 2, 0, 5))
        cut = np.where(near == 0, far / shrink, np.sign(far) * abs(near) ** 0.5 * abs(far) ** 0.5)
        return _joined(Panels(origin, near, cut, depth + 1), Panels(origin, cut, far, depth + 1))


class Integrals(NamedTuple):
    """What the rule found on each of some panels."""

    densities: Array  # (panels, distributions, nodes)
    origins: Array
    offsets: Array  # (panels, nodes)
    weights: Array  # (panels, nodes)
    errors: Array
    noise: Array  # the error that no splitting would remove


def _chosen(rows: Rows, which: np.ndarray) -> Rows:
    return type(rows)(*(field[which] for field in rows))


def _joined(*parts: Rows) -> Rows:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class TimeLimit(NamedTuple):
    seconds: float  # of processor time
    progress: bool | None

    @classmethod
    def of(cls, options: Options) -> "TimeLimit":
        return cls(TABULATING * max(options.effort, 1), options.progress)


class Quadrature(NamedTuple):
    """The rule, whose nodes are origins + offsets, and the densities there."""

    densities: Array  # (distributions, panels, nodes)
    origins: Array  # (panels, 1)
    offsets: Array  # (panels, nodes)
    weights: Array  # (panels, nodes)
    error: float  # estimated, of an entropy
    beyond: float  # roughly the mass outside the nodes
    seconds: float  # that it took

    @property
    def masses(self) -> Array:
        """(distributions, all nodes)."""
        return (self.densities * self.weights).reshape(len(self.densities), -1)

    def cell_masses(self, cells: int) -> Array:
        """Each panel cut into equal cells, by integrating the polynomial through its nodes."""
        size = len(RULE.nodes)
        to_series = np.linalg.inv(legendre.legvander(2 * RULE.nodes - 1, size - 1))
        integrals = legendre.legval(np.linspace(-1, 1, cells + 1), legendre.legint(to_series))
        to_cells = np.diff(integrals) / (2 * RULE.weights[:, None])
        return np.maximum((self.densities * self.weights) @ to_cells, 0)


def quadrature(channel: Sequence[Integrand], accuracy: float, limit: TimeLimit) -> Quadrature:
    """Nodes at which each panel's entropies are right to `accuracy`, where that can be done.

    Some densities take milliseconds a point and are too noisy ever to settle. So the worst panels
    are split first, and when time is up the errors of the rest are reported as they stand.
    """
    with progress_bar("Tabulating", limit.progress) as report:
        start = thread_time()
        panels, beyond = _first_panels(channel)
        mixtures = _mixtures(len(channel))
        found, tried, settled = _integrate(channel, panels, mixtures), len(panels.far), []
        while True:
            spent = thread_time() - start
            report(spent / limit.seconds)
            rough = _worth_splitting(panels, found, accuracy) & (spent < limit.seconds)
            settled.append(_chosen(found, ~rough))
            _check_size(channel, sum(len(part.errors) for part in settled))
            if not rough.any():
                break
            worst = np.flatnonzero(rough)[np.argsort(-found.errors[rough], kind="stable")]
            now, later = np.split(worst, [4 + tried // 8])  # a round is a small part of the whole
            halves = _chosen(panels, now).split()
            panels = _joined(_chosen(panels, later), halves)
            found = _joined(_chosen(found, later), _integrate(channel, halves, mixtures))
            tried += len(halves.far)
    rule = _joined(*settled)
    nodes = rule.origins[:, None], rule.offsets, rule.weights
    return Quadrature(rule.densities.swapaxes(0, 1), *nodes, rule.errors.sum(), beyond, spent)


def _check_size(channel: Sequence[Integrand], panels: int) -> None:
    values = len(channel) * panels * len(RULE.nodes)
    at_most("quadrature nodes times distributions", values, MAX_VALUES)


def _integrate(channel: Sequence[Integrand], panels: Panels, mixtures: Array) -> Integrals:
    _check_size(channel, len(panels.far))
    count = 1 + len(panels.far) * (len(channel) + MIXTURES) // BLOCK
    blocks = np.array_split(np.arange(len(panels.far)), count)
    return _joined(*(_integrate_block(channel, _chosen(panels, b), mixtures) for b in blocks))


def _integrate_block(channel: Sequence[Integrand], panels: Panels, mixtures: Array) -> Integrals:
    f, w = _sample(channel, panels, RULE)
    integrals = _probe(f, w, mixtures)
    second = _probe(*_sample(channel, panels, CHECK_RULE), mixtures)
    errors, sizes = abs(integrals - second).max(axis=0), abs(integrals).max(axis=0)
    # Hard against a pole the check rule is absurd; what is lost there shows as missing mass.
    errors = np.where(abs(panels.far) > SHORTEST, errors, np.minimum(errors, sizes))
    offsets, _ = panels.place(RULE)
    return Integrals(f.swapaxes(0, 1), panels.origin, offsets, w, errors, DENSITY_NOISE * sizes)


def _worth_splitting(panels: Panels, found: Integrals, accuracy: float) -> np.ndarray:
    rough = found.errors > accuracy + found.noise
    rough &= (abs(panels.far) > SHORTEST) & (panels.depth < MAX_DEPTH)
    return rough & (2 * rough.sum() <= MAX_PANELS)


def _first_panels(channel: Sequence[Integrand]) -> tuple[Panels, float]:
    """From each breakpoint halfway to the next, and from the outer two into the tails."""
    marks = np.unique(np.hstack([density.breakpoints for density in channel]))
    spread = max(density.spread for density in channel)
    halves = np.diff(marks) / 2
    outer, outward = marks[[0, -1]], np.array([-spread, spread])
    reach, beyond = _reach(channel, outer, outward)
    origin = np.r_[marks, marks, outer]
    near = np.r_[np.zeros(2 * len(marks)), outward]
    far = np.r_[-spread, -halves, halves, spread, reach]
    return Panels(origin, near, far, np.zeros(len(far), np.intp)), beyond


def _reach(channel: Sequence[Integrand], origins: Array, outward: Array) -> tuple[Array, float]:
    """Offsets past which the two tails are negligible, and about how much mass is left there."""
    stretch = np.full(2, 6.0)
    while True:
        offsets = outward * stretch
        beyond = (_densities(channel, origins, offsets) * abs(offsets)).max(axis=0)
        heavy = (beyond > NEGLIGIBLE_MASS) & (stretch < MAX_REACH)
        if not heavy.any():
            return offsets, beyond.sum()
        stretch[heavy] = np.minimum(stretch[heavy] ** 2, MAX_REACH)


def _densities(channel: Sequence[Integrand], origins: Array, offsets: Array) -> Array:
    # A pole, or an overflow far out in a tail, counts as 0: the table checks the total mass.
    with np.errstate(all="ignore"):
        values = np.array([density.pdf(offsets, origins) for density in channel])
    return np.where((values > 0) & (values < 1 / TINY), values, 0.0)


def _sample(channel: Sequence[Integrand], panels: Panels, rule: Rule) -> tuple[Array, Array]:
    offsets, weights = panels.place(rule)
    return _densities(channel, panels.origin[:, None], offsets), weights


def _mixtures(count: int) -> Array:
    """Fixed mixing weights, from nearly even to lopsided."""
    logits = np.random.default_rng(0).normal(size=(MIXTURES, count))
    return normalised(np.exp(logits * np.geomspace(0.5, 12, MIXTURES)[:, None]))


def _probe(f: Array, weights: Array, mixtures: Array) -> Array:
    """Each panel's share of the masses, the entropies, and the entropies of the mixtures."""
    total = f.sum(axis=0) + TINY
    mixed = total * x_log_x(np.tensordot(mixtures, f / total, axes=1))
    return (np.concatenate([f, x_log_x(f), mixed]) * weights).sum(axis=-1)
