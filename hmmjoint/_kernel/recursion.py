"""The forward-backward schedule.

Future messages are held for one segment at a time. A first backward sweep leaves a checkpoint at
each segment's end, so that working memory hardly grows with the length of a frame.
"""

from typing import NamedTuple

from hmmjoint._kernel.branching import Trial
from hmmjoint._kernel.evidence import (
    Evidence,
    list_hypotheses,
    new_evidence,
    read_sample,
    set_priors,
)
from hmmjoint._kernel.filtering import Filter, new_filter, set_up, step
from hmmjoint._kernel.job import Job
from hmmjoint._kernel.marginals import write_channels, write_llrs
from hmmjoint._kernel.mixture import Mixture, copy, layer, new_mixture, set_to_prior
from hmmjoint._kernel.smoothing import Smoother, new_smoother, unfold, weigh, widen
from hmmjoint._simd.compiling import inline, kernel, routine
from hmmjoint._simd.lanes import Number
from hmmjoint._simd.ports import accumulate, scatter
from hmmjoint._simd.tables import Arena, Table, table, too_small
from hmmjoint._simd.tracing import width, zero_lanes

FORWARD, BACKWARD = 0, 1


class Stack(NamedTuple):
    """Stored messages, and how many components each has."""

    mixtures: Mixture
    counts: Table


class Workspace(NamedTuple):
    evidence: Evidence
    filter: Filter
    smoother: Smoother
    messages: tuple[Mixture, Mixture]  # forward, backward
    futures: Stack  # [symbol of the segment], widened
    checkpoints: Stack  # [segment]


@inline
def _new_stack(arena: Arena, zero: Number, job: Job, depth: int) -> Stack:
    shape, antennas = (depth, job.budget.startup_components), job.received.shape[2]
    return Stack(new_mixture(arena, zero, shape, antennas), table(arena, zero.real, (depth,)))


@inline
def _count(stack: Stack, index: int) -> int:
    return int(stack.counts[index, 0])


@kernel
def forward_backward(arena: Arena, job: Job) -> None:
    """Fill in the job's outputs, one vector of frames at a time."""
    zero, smoothing = zero_lanes(job.like), job.channel_variance.size > 0
    n_segments = (job.end - job.begin - 1) // job.segment + 1
    messages = _new_stack(arena, zero, job, 2).mixtures
    w = Workspace(
        new_evidence(arena, zero, job),
        new_filter(arena, zero, job),
        new_smoother(arena, zero, job),
        (layer(messages, FORWARD), layer(messages, BACKWARD)),
        _new_stack(arena, zero, job, min(job.segment, job.end - job.begin) if smoothing else 0),
        _new_stack(arena, zero, job, n_segments if smoothing else 0),
    )
    if too_small(arena):
        return
    set_up(w.filter, zero, job)
    past, future = w.messages
    for first in range(0, len(job.received), width(zero)):
        n_future, stop = set_to_prior(future), job.received.shape[1]
        for index in range(n_segments - 1 if smoothing else -1, -1, -1):
            start = min(job.begin + (index + 1) * job.segment, job.end)
            n_future, stop = _sweep(job, first, w, n_future, start, stop, BACKWARD, False), start
            copy(future, n_future, layer(w.checkpoints.mixtures, index))
            w.checkpoints.counts[index, 0] = n_future
        n_past = _sweep(job, first, w, set_to_prior(past), 0, job.begin, FORWARD, False)
        for index in range(n_segments):
            start = job.begin + index * job.segment
            stop = min(start + job.segment, job.end)
            if smoothing:
                n_future = _count(w.checkpoints, index)
                copy(layer(w.checkpoints.mixtures, index), n_future, future)
                _sweep(job, first, w, n_future, start, stop, BACKWARD, True)
            n_past = _sweep(job, first, w, n_past, start, stop, FORWARD, True)


@routine
def _sweep(
    job: Job, first: int, w: Workspace, count: int, start: int, stop: int, way: int, used: bool
) -> int:
    """Carry one direction's message from `start` to `stop`, or back, and return its new count.

    Unless the messages are to be `used`, that is all. Otherwise the backward ones are stored, and
    the forward ones meet them and write the outputs.
    """
    e, message, startup = w.evidence, w.messages[way], job.startups[way]
    smoothing = used and job.channel_variance.size > 0
    for i in range(stop - start):
        t = start + i if way == FORWARD else stop - 1 - i
        read_sample(job, first, t, 1 if way == FORWARD else -1, e)
        if smoothing and way == FORWARD:
            trial = _smooth(job, first, t, w, count, t - start)
        else:
            trial = list_hypotheses(job, first, t, True, e)
        if smoothing and way == BACKWARD:
            widen(message, count, layer(w.futures.mixtures, t - start))
            w.futures.counts[t - start, 0] = count
        set_priors(job, trial, t == startup.interferer, e)
        keep = _room(job, t, way)
        count, log_likelihood = step(w.filter, message, count, trial, keep)
        if used and way == FORWARD:
            accumulate(log_likelihood, job.log_likelihood, first, e.real_port)
            at = (t - job.begin,)
            scatter(log_likelihood, 1.0, job.log_likelihood_terms, first, at, e.real_port)
    return count


@inline
def _room(job: Job, t: int, way: int) -> int:
    """How many components to keep after symbol `t`."""
    budget, startup, sign = job.budget, job.startups[way], 1 if way == FORWARD else -1
    if sign * (t - startup.settled) < 0:
        return budget.startup_components
    if sign * (t - startup.steady) >= 0 and job.senders[0].pattern.known[t] != 0:
        return budget.components - budget.fewer_after_pilot
    return budget.components


@inline
def _smooth(job: Job, first: int, t: int, w: Workspace, n_past: int, slot: int) -> Trial:
    """Write the outputs for time `t`, and return the filter's hypotheses.

    Bits are judged with their own symbols free; the channel, with any assumed ones in place.
    """
    e, s, future = w.evidence, w.smoother, layer(w.futures.mixtures, slot)
    widen(w.messages[FORWARD], n_past, s.past)
    n_held = _count(w.futures, slot)
    n_future = unfold(future, n_held, w.filter.geometry, s.future)
    settled = job.startups[FORWARD].settled <= t <= job.startups[BACKWARD].settled
    pairs = job.budget.pairs if settled else 2 * job.budget.pairs
    assuming = job.senders[0].assumed.size > 0 or job.senders[1].assumed.size > 0
    trial = Trial(e.y, e.hypotheses, 0, 0, False)
    for assume in range(1 + assuming):
        trial = list_hypotheses(job, first, t, assume == 1, e)
        weigh(s, n_past, n_future, pairs, trial)
        if not assume:
            write_llrs(job, first, t, trial, e, s)
    write_channels(job, first, t, trial, e, s)
    return trial
