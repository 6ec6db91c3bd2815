"""Bring one symbol time into the lanes: its samples, and the hypotheses about its symbols."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hmmjoint._kernel.branching import Trial
from hmmjoint._kernel.gaussian import Hypothesis
from hmmjoint._kernel.job import Job, Sender
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import cast, filled, select, softplus
from hmmjoint._simd.lanes import Complex, Lanes, Number
from hmmjoint._simd.ports import gather, prefetch
from hmmjoint._simd.tables import Arena, Table, table
from hmmjoint._simd.tracing import record, width

_MAX_BITS = 8


@record
@dataclass(frozen=True)
class Candidate:
    """A symbol that one user may have sent, times its amplitude."""

    symbol: Number
    log_prior: Lanes


class Evidence(NamedTuple):
    y: Table  # [antenna], 0 where missing
    missing: Table  # [0]: 1 or 0
    bit_priors: Table  # [user][bit][value]: log-probabilities
    candidates: Table  # [user][candidate]
    hypotheses: Table  # [desired candidate * interferer candidates + interferer candidate]
    real_port: Table  # [0]: where numbers are put into lanes, or read from them
    complex_port: Table


@inline
def new_evidence(arena: Arena, zero: Number, job: Job) -> Evidence:
    real, n_x, n_z = (
        zero.real,
        len(job.senders[0].pattern.points),
        len(job.senders[1].pattern.points),
    )
    return Evidence(
        table(arena, Complex(real, real), (job.received.shape[2],)),
        table(arena, real, (1,)),
        table(arena, real, (2, _MAX_BITS, 2)),
        table(arena, Candidate(zero, real), (2, max(n_x, n_z))),
        table(arena, Hypothesis(zero, zero, real, real), (n_x * n_z,)),
        table(arena, real, (1,)),
        table(arena, Complex(real, real), (1,)),
    )


@inline
def read_sample(job: Job, first: int, t: int, step: int, evidence: Evidence) -> None:
    prefetch(job.received, first, t, width(evidence.missing[0]), step)
    evidence.missing[0] = filled(evidence.missing[0], 0)
    if job.missing.size:
        gather(job.missing, first, (t,), 1.0, evidence.missing)
    missing = evidence.missing[0] > 0
    for antenna in range(job.received.shape[2]):
        y = gather(job.received, first, (t, antenna), 1 / job.unit, evidence.complex_port)
        evidence.y[antenna] = select(missing, filled(y, 0), y)


@inline
def bits_at(sender: Sender, t: int) -> int:
    return sender.pattern.bits_before[t + 1] - sender.pattern.bits_before[t]


@inline
def bit_of(label: int, position: int, n_bits: int) -> int:
    return (label >> (n_bits - 1 - position)) & 1


@inline
def _list_candidates(
    sender: Sender, user: int, first: int, t: int, assume: bool, evidence: Evidence
) -> int:
    candidates, bit_priors = evidence.candidates[user], evidence.bit_priors[user]
    blank, n_bits = filled(candidates[0], 0), bits_at(sender, t)
    if assume and sender.assumed.size:
        symbol = gather(
            sender.assumed, first, (t,), sender.pattern.amplitude, evidence.complex_port
        )
        candidates[0] = Candidate(cast(blank.symbol, symbol), blank.log_prior)
        return 1
    for bit in range(n_bits):
        if sender.prior_llr.size:
            column = sender.pattern.bits_before[t] + bit
            llr = gather(sender.prior_llr, first, (column,), 1.0, evidence.real_port)
            bit_priors[bit][0], bit_priors[bit][1] = -softplus(-llr), -softplus(llr)
        else:
            bit_priors[bit][0] = bit_priors[bit][1] = filled(blank.log_prior, -math.log(2))
    for label in range(1 << n_bits):
        total = blank.log_prior
        for bit in range(n_bits):
            total += bit_priors[bit][bit_of(label, bit, n_bits)]
        point = sender.pattern.points[label] if n_bits else sender.pattern.known[t]
        candidates[label] = Candidate(cast(blank.symbol, point) * sender.pattern.amplitude, total)
    return 1 << n_bits


@inline
def list_hypotheses(job: Job, first: int, t: int, assume: bool, evidence: Evidence) -> Trial:
    """Pair the users' candidates, as yet without their priors.

    With `assume`, a user whose symbols are assumed has that one candidate. Where the sample is
    missing, every hypothesis says that 0 = 0 h + 0 h' + CN(0, 1), which teaches nothing.
    """
    n_x = _list_candidates(job.senders[0], 0, first, t, assume, evidence)
    n_z = _list_candidates(job.senders[1], 1, first, t, assume, evidence)
    missing, blank = evidence.missing[0] > 0, filled(evidence.hypotheses[0], 0)
    noise = filled(blank.noise, job.noise[t])
    if assume and job.extra_noise.size:
        noise += gather(job.extra_noise, first, (t,), job.unit**-2, evidence.real_port)
    silence = Hypothesis(blank.x, blank.z, filled(noise, 1), blank.log_prior)
    for i in range(n_x):
        for j in range(n_z):
            x, z = evidence.candidates[0][i].symbol, evidence.candidates[1][j].symbol
            sent = Hypothesis(x, z, noise, blank.log_prior)
            evidence.hypotheses[i * n_z + j] = select(missing, silence, sent)
    return Trial(
        evidence.y, evidence.hypotheses, n_x, n_z, job.symmetry.antipodal and min(n_x, n_z) > 1
    )


@inline
def log_prior(evidence: Evidence, i: int, j: int) -> Lanes:
    return evidence.candidates[0][i].log_prior + evidence.candidates[1][j].log_prior


@inline
def set_priors(job: Job, trial: Trial, startup: bool, evidence: Evidence) -> None:
    """Give the hypotheses their priors, pooling those whose children would be the same.

    At a missing sample that is all of them. At the interferer's `startup` symbol the message has no
    phase for h' yet, so it is the rotations of each z.
    """
    missing = evidence.missing[0] > 0
    for i in range(trial.n_x):
        for j in range(trial.n_z):
            u = trial.hypotheses[i * trial.n_z + j]
            own = log_prior(evidence, i, j) + (job.symmetry.log_orbit[j] if startup else 0.0)
            pooled = filled(own, 0.0 if i == j == 0 else -math.inf)
            trial.hypotheses[i * trial.n_z + j] = Hypothesis(
                u.x, u.z, u.noise, select(missing, pooled, own)
            )
