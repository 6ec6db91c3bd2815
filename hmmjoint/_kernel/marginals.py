"""From the posterior of one symbol time to the outputs: channel moments and extrinsic LLRs."""

import math

from hmmjoint._kernel.branching import Trial
from hmmjoint._kernel.evidence import Evidence, bit_of, bits_at, log_prior
from hmmjoint._kernel.job import Job
from hmmjoint._kernel.smoothing import Smoother
from hmmjoint._simd.compiling import inline
from hmmjoint._simd.elementary import abs2, exp, filled, log_add, maximum
from hmmjoint._simd.lanes import Lanes
from hmmjoint._simd.ports import prefetch, scatter
from hmmjoint._simd.tables import Table
from hmmjoint._simd.tracing import width


@inline
def write_channels(job: Job, first: int, t: int, trial: Trial, e: Evidence, s: Smoother) -> None:
    """Average the hypotheses' moments."""
    n_x, n_z, means = trial.n_x, trial.n_z, s.posterior.means
    variance, (desired, interferer) = _set_probabilities(s, e, n_x, n_z), job.senders
    own, other = desired.pattern.amplitude * job.unit, interferer.pattern.amplitude * job.unit
    prefetch(desired.channel, first, t - job.begin, width(variance), 1)
    prefetch(job.interference, first, t - job.begin, width(variance), 1)
    for antenna in range(s.posterior.antennas):
        mean = filled(means[0][antenna], 0)
        interference = mean.interferer
        for i in range(n_x):
            for j in range(n_z):
                part = means[i * n_z + j][antenna] * s.weights[i * n_z + j]
                mean += part
                interference += part.interferer * e.candidates[1][j].symbol
        for i in range(n_x * n_z):
            shift = means[i][antenna].desired - mean.desired
            variance += abs2(shift) * s.weights[i] * (1 / s.posterior.antennas)
        at, port = (t - job.begin, antenna), e.complex_port
        scatter(mean.desired, own, desired.channel, first, at, port)
        scatter(mean.interferer, other, interferer.channel, first, at, port)
        scatter(interference, job.unit, job.interference, first, at, port)
    scatter(variance, own * own, job.channel_variance, first, (t - job.begin,), e.real_port)


@inline
def _set_probabilities(s: Smoother, e: Evidence, n_x: int, n_z: int) -> Lanes:
    """Set the hypotheses' posterior weights, and return the mean of their variances."""
    components, heaviest = s.posterior.components, filled(s.weights[0], -math.inf)
    for i in range(n_x):
        for j in range(n_z):
            s.weights[i * n_z + j] = components[i * n_z + j].log_weight + log_prior(e, i, j)
            heaviest = maximum(heaviest, s.weights[i * n_z + j])
    total = variance = filled(heaviest, 0)
    for i in range(n_x * n_z):
        s.weights[i] = exp(s.weights[i] - heaviest)
        total += s.weights[i]
    for i in range(n_x * n_z):
        s.weights[i] *= 1 / total
        variance += s.weights[i] * components[i].covariance.p00
    return variance


@inline
def write_llrs(job: Job, first: int, t: int, trial: Trial, e: Evidence, s: Smoother) -> None:
    """Sum out the other user's symbol, and then the symbol's other bits."""
    for user in range(2):
        sender = job.senders[user]
        n_bits, bits_before = bits_at(sender, t), sender.pattern.bits_before
        if n_bits == 0 or sender.extrinsic_llr.size == 0:
            continue
        for label in range(1 << n_bits):
            total = s.weights[label]
            for other in range(trial.n_x if user else trial.n_z):
                i, j = (other, label) if user else (label, other)
                term = s.posterior.components[i * trial.n_z + j].log_weight
                term += e.candidates[1 - user][other].log_prior
                total = log_add(total, term) if other else term
            s.weights[label] = total
        for bit in range(n_bits):
            if_0 = _log_evidence(s.weights, e.bit_priors[user], n_bits, bit, 0)
            if_1 = _log_evidence(s.weights, e.bit_priors[user], n_bits, bit, 1)
            column = bits_before[t] - bits_before[job.begin] + bit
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
