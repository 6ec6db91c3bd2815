"""One step of the mixture filter. The fading is reversible, so it serves both directions."""

from typing import NamedTuple

from hmmjoint._kernel.branching import Trial, branch, new_gains
from hmmjoint._kernel.gaussian import (
    Channels,
    Component,
    Fading,
    predicted_covariance,
    predicted_mean,
)
from hmmjoint._kernel.job import Job, most_hypotheses
from hmmjoint._kernel.mixture import Mixture, copy, greatest_log_weight
from hmmjoint._kernel.reduction import Children, Geometry, merge, new_children, prune, set_weights
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import cast, filled
from hmmjoint._simd.lanes import Lanes, Number
from hmmjoint._simd.tables import Arena, Table, table


class Filter(NamedTuple):
    merges: bool
    fading: Table  # [0]
    geometry: Geometry
    children: Children
    gains: Table


@inline
def new_filter(arena: Arena, zero: Number, job: Job) -> Filter:
    both, n_rotations = Channels(zero.real, zero.real), len(job.symmetry.rotations)
    n_children = job.budget.startup_components * most_hypotheses(job)
    return Filter(
        job.budget.merge,
        table(arena, Fading(both, both), (1,)),
        Geometry(table(arena, both, (1,)), table(arena, zero, (n_rotations + 1,)), n_rotations),
        new_children(arena, zero, n_children, job.received.shape[2]),
        new_gains(arena, zero, n_children),
    )


@inline
def set_up(f: Filter, zero: Number, job: Job) -> None:
    a, b = job.senders[0].pattern.correlation, job.senders[1].pattern.correlation
    f.fading[0] = Fading(
        Channels(filled(zero.real, a), filled(zero.real, b)),
        Channels(filled(zero.real, (1 - a) * (1 + a)), filled(zero.real, (1 - b) * (1 + b))),
    )
    f.geometry.metric[0] = Channels(
        filled(zero.real, job.senders[0].pattern.amplitude),
        filled(zero.real, job.senders[1].pattern.amplitude),
    )
    for r in range(f.geometry.n_rotations + 1):
        f.geometry.rotations[r] = cast(zero, job.symmetry.rotations[r % f.geometry.n_rotations])


@inline
def step(f: Filter, message: Mixture, count: int, trial: Trial, keep: int) -> tuple[int, Lanes]:
    """Turn p(h[t] | earlier y) into p(h[t+1] | y[t] and earlier), in place.

    Returns the new number of components, and log p(y[t] | earlier y) + antennas log pi.
    """
    n_children = count * trial.n_x * trial.n_z
    branch(message, count, trial, f.children.mixture, 0, f.gains, f.children.outer)
    heaviest = greatest_log_weight(f.children.mixture, 0, 1, n_children)
    log_total = set_weights(f.children, n_children, heaviest)
    if n_children <= keep:
        copy(f.children.mixture, n_children, message)
    elif f.merges:
        merge(f.children, n_children, heaviest, message, keep, f.geometry)
    else:
        prune(f.children, n_children, message, keep)
    count = min(n_children, keep)
    _predict(message, count, log_total, f.fading[0])
    return count, log_total


@inline
def _predict(message: Mixture, count: int, log_total: Lanes, fading: Fading) -> None:
    for j in range(count):
        c = message.components[j]
        message.components[j] = Component(
            c.log_weight - log_total, predicted_covariance(c.covariance, fading)
        )
        for antenna in range(message.antennas):
            message.means[j][antenna] = predicted_mean(message.means[j][antenna], fading)
