"""From the tallies of one symbol time to the outputs: channel moments and extrinsic LLRs."""

import math

from hmmjoint._kernel.compiling import inline
from hmmjoint._kernel.elementary import abs2, exp, filled, log_add, maximum
from hmmjoint._kernel.evidence import Evidence, bit_of, bits_at
from hmmjoint._kernel.job import Job
from hmmjoint._kernel.lanes import Lanes
from hmmjoint._kernel.ports import scatter
from hmmjoint._kernel.smoothing import Smoother
from hmmjoint._kernel.tables import Table


@inline
def write_channels(
    job: Job, first: int, t: int, n_x: int, n_z: int, e: Evidence, s: Smoother
) -> None:
    """Average the hypotheses' moments."""
    variance = _set_probabilities(s, e, n_x * n_z)
    desired, interferer = job.senders
    for antenna in range(s.past.antennas):
        mean = filled(s.means[0][antenna], 0)
        interference = mean.interferer
        for x in range(n_x):
            for z in range(n_z):
                part = s.means[x * n_z + z][antenna] * s.weights[x * n_z + z]
                mean += part
                interference += part.interferer * e.candidates[1][z].symbol
        for i in range(n_x * n_z):
            shift = s.means[i][antenna].desired - mean.desired
            variance += abs2(shift) * s.weights[i] * (1 / s.past.antennas)
        at, port = (t - job.begin, antenna), e.complex_port
        scatter(
            mean.desired, desired.pattern.amplitude * job.unit, desired.channel, first, at, port
        )
        scatter(
            mean.interferer,
            interferer.pattern.amplitude * job.unit,
            interferer.channel,
            first,
            at,
            port,
        )
        scatter(interference, job.unit, job.interference, first, at, port)
    power = (desired.pattern.amplitude * job.unit) ** 2
    scatter(variance, power, job.channel_variance, first, (t - job.begin,), e.real_port)


@inline
def _set_probabilities(s: Smoother, e: Evidence, count: int) -> Lanes:
    """Set the hypotheses' posterior weights, and return the mean of their variances."""
    heaviest = filled(s.weights[0], -math.inf)
    for i in range(count):
        heaviest = maximum(heaviest, s.tallies[i].scale + e.hypotheses[i].log_prior)
    total = variance = filled(heaviest, 0)
    for i in range(count):
        tally = s.tallies[i]
        s.weights[i] = tally.mass * exp(tally.scale + e.hypotheses[i].log_prior - heaviest)
        total += s.weights[i]
    for i in range(count):
        s.weights[i] *= 1 / total
        variance += s.weights[i] * s.tallies[i].variance
    return variance


@inline
def write_llrs(job: Job, first: int, t: int, n_x: int, n_z: int, e: Evidence, s: Smoother) -> None:
    """Sum out the other user's symbol, and then the symbol's other bits."""
    for user in range(2):
        sender = job.senders[user]
        n_bits = bits_at(sender, t)
        if n_bits == 0 or sender.extrinsic_llr.size == 0:
            continue
        n_other, stride, other_stride = (n_z, n_z, 1) if user == 0 else (n_x, 1, n_z)
        for label in range(1 << n_bits):
            total = filled(s.weights[0], -math.inf)
            for other in range(n_other):
                term = s.tallies[label * stride + other * other_stride].log_evidence
                term += e.candidates[1 - user][other].log_prior
                total = log_add(total, term) if other else term
            s.weights[label] = total
        for bit in range(n_bits):
            if_0 = _log_evidence(s.weights, e.bit_priors[user], n_bits, bit, 0)
            if_1 = _log_evidence(s.weights, e.bit_priors[user], n_bits, bit, 1)
            column = sender.pattern.bits_before[t] - sender.pattern.bits_before[job.begin] + bit
            scatter(if_0 - if_1, 1.0, sender.extrinsic_llr, first, (column,), e.real_port)


@inline
def _log_evidence(symbols: Table, bit_priors: Table, n_bits: int, bit: int, value: int) -> Lanes:
    """log p(y | bit = value). The bit's own prior is never added, so it may be infinite."""
    total, started = symbols[0], False
    for label in range(1 << n_bits):
        if bit_of(label, bit, n_bits) == value:
            term = symbols[label]
            for other in range(n_bits):
                if other != bit:
                    term += bit_priors[other][bit_of(label, other, n_bits)]
            total, started = log_add(total, term) if started else term, True
    return total
