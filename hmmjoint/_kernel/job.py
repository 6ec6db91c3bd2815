"""What the recursion is given and what it fills in. Arrays are C-contiguous.

An optional array that is not given, or not wanted, is empty.
"""

from typing import NamedTuple

import numpy as np

from hmmjoint._simd.compiling import inline


class Pattern(NamedTuple):
    """What one user sends. A link with no interferer has a silent one."""

    amplitude: float  # the root of its power, over `Job.unit`
    correlation: float
    points: np.ndarray  # the constellation
    known: np.ndarray  # [t], where no data is sent
    bits_before: np.ndarray  # [t], up to t = n: how many data bits come before symbol t


class Sender(NamedTuple):
    """One user's pattern, and the arrays that concern it."""

    pattern: Pattern
    prior_llr: np.ndarray  # [frame, bit], optional
    assumed: np.ndarray  # [frame, t], optional: symbols that the filters take as certain
    extrinsic_llr: np.ndarray  # out: [frame, bit], optional
    channel: np.ndarray  # out: [frame, t, antenna], optional


class Symmetry(NamedTuple):
    """The rotations of h' that leave the posterior as it is."""

    rotations: np.ndarray  # the first is 1
    log_orbit: np.ndarray  # [point]: log(its orbit's size) for one point of each orbit, else -inf
    antipodal: bool  # whether each constellation, reversed, is its own negative


class Budget(NamedTuple):
    """How much of each mixture is kept."""

    components: int
    startup_components: int  # in place of those, until a filter has locked
    merge: bool  # or else prune
    pairs: int  # pairs of a past and a future component in each posterior; twice when startup
    fewer_after_pilot: int = 0  # components that a steady filter does without after each pilot


class Startup(NamedTuple):
    """Symbol times that mark the start of one direction's filter."""

    interferer: int  # the first data symbol of the interferer that it meets
    settled: int  # where it drops to `Budget.components`
    steady: int  # from where it spares some


class Job(NamedTuple):
    """Outputs cover the symbols from `begin` to `end`; those outside only warm the filters up."""

    like: tuple[np.number, ...]  # as for `zero_lanes`: symbols are numbers of this kind
    budget: Budget
    senders: tuple[Sender, Sender]
    symmetry: Symmetry
    startups: tuple[Startup, Startup]  # forward, backward
    segment: int  # how many future messages are held at once
    unit: float  # the amplitude that counts as 1, which keeps float32 in range
    received: np.ndarray  # [frame, t, antenna]
    missing: np.ndarray  # [frame, t], optional
    noise: np.ndarray  # [t], over the unit squared
    extra_noise: np.ndarray  # [frame, t], optional: noise that assumed symbols add
    begin: int
    end: int
    log_likelihood: np.ndarray  # out: [frame], added to
    log_likelihood_terms: np.ndarray  # out: [frame, t], optional
    channel_variance: np.ndarray  # out: [frame, t]; if empty, only the forward filter runs
    interference: np.ndarray  # out: [frame, t, antenna], optional


@inline
def most_hypotheses(job: Job) -> int:
    return len(job.senders[0].pattern.points) * len(job.senders[1].pattern.points)
