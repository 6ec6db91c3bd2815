"""Apply a sample to every component of a mixture, under every hypothesis about the symbols."""

from typing import NamedTuple

from hmmjoint._kernel.gaussian import Channels, Component, Gain, add_outer, residual, updated
from hmmjoint._kernel.mixture import Mixture
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import add_dot, filled
from hmmjoint._simd.lanes import Number
from hmmjoint._simd.tables import Arena, Table, table


class Trial(NamedTuple):
    """A sample, and a hypothesis for each of `n_x` desired and `n_z` interfering symbols."""

    y: Table  # [antenna]
    hypotheses: Table  # [x * n_z + z]
    n_x: int
    n_z: int
    mirrored: bool  # whether the list, reversed, negates both symbols


@inline
def new_gains(arena: Arena, zero: Number, count: int) -> Table:
    return table(arena, Gain(Channels(zero, zero), zero.real), (count,))


@inline
def branch(
    parents: Mixture,
    count: int,
    trial: Trial,
    children: Mixture,
    first: int,
    gains: Table,
    outers: Table | None,
) -> None:
    """Write the children from slot `first` on, parent by parent; `outers` gets their sums of m m^H.

    Two short loops overlap better in the processor than one long one.
    """
    n = trial.n_x * trial.n_z
    for j in range(count):
        row = first + j * n
        for i in range(n // 2 if trial.mirrored else n):
            child, gain = updated(parents.components[j], trial.hypotheses[i], parents.antennas)
            children.components[row + i], gains[row + i] = child, gain
            if trial.mirrored:
                twin = row + n - 1 - i
                children.components[twin], gains[twin] = child, Gain(-gain.mean, gain.precision)
    for j in range(count):
        means = parents.means[j]
        for i in range(n):
            c, u = first + j * n + i, trial.hypotheses[i]
            child, gain = children.components[c], gains[c]
            miss, outer = filled(u.noise, 0), filled(child.covariance, 0)
            for antenna in range(parents.antennas):
                e = residual(trial.y[antenna], means[antenna], u)
                children.means[c][antenna] = mean = means[antenna] + gain.mean * e
                miss, outer = add_dot(miss, e, e), add_outer(outer, mean)
            log_weight = child.log_weight + u.log_prior - miss * gain.precision
            children.components[c] = Component(log_weight, child.covariance)
            if outers is not None:
                outers[c] = outer
