"""Recovery from a wrong lock: every message also holds the prior, at a small weight.

That weight is the chance that the filter has lost the channels. It is too small to matter, and so
costs nothing, until the prior explains something far better than the message does.

At a low SNR the prior can't do that in one sample. So a pilot also judges the commonest wrong locks
themselves, which are slips: of user 0's phase, or on to another user. And Gaussian users may come
in bursts, so they can start again by themselves.
"""

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.job import Shape
from hmmjoint._kernel.mixture import DEAD, Component, Gaussian
from hmmjoint._simd.algebra import Hermitian, Vector, picked, scaled, sum_of_products
from hmmjoint._simd.control import Variable, loop, select
from hmmjoint._simd.elementary import abs2, log, maximum, minimum, sqrt
from hmmjoint._simd.lanes import Lanes, Number, Operand, lanes
from hmmjoint._simd.tracing import Count

# A lock that has yet to meet some pilots may have the wrong phase, or the users exchanged.
NEW_LOCK_RISK = 7.0  # the log of how much likelier it is to be wrong than an old one
WARM_START_RISK = 10.0  # it has met those pilots once already, and must not count them twice
_CLEARED_BY_PILOT = 2.0
_SUDDEN = 2.0  # times the energy foreseen
_LOUDEST_BURST = 16.0  # times the mean power


def risk_after(risk: Lanes, evidence: Evidence) -> Lanes:
    """What is left of a lock's risk, once it has met this symbol time."""
    pilots = select(evidence.users[0].is_pilot.value, evidence.noise.heard, 0)
    return maximum(risk - _CLEARED_BY_PILOT * pilots, 0)


def restart_weight(evidence: Evidence, log_odds: Lanes, least: Lanes, risk: Operand = 0) -> Lanes:
    """The prior's log-weight, or `DEAD` where odds for it leave it under the `least` share."""
    job = evidence.job
    lost = _log_chance(job.budget.restart, evidence) + risk
    log_weight = maximum(lost, _log_or_dead(job.break_probability))
    return select(log_weight + log_odds > log(least), log_weight, DEAD)


def burst_weight(evidence: Evidence, first: Component, shape: Shape, best: Lanes) -> Lanes:
    """The log-weight that Gaussian users come on anew, or `DEAD` where this sample needs none.

    That is where the `best` log-density is not far below that of white noise of their power. At a
    pilot a burst could excuse a wrong lock, so the sample must be louder than `first` foresees.
    """
    foreseen, powers = Variable(evidence.noise.variance * evidence.antennas), _powers(evidence)
    for part in first.parts:
        for r in loop(part.antennas):
            channels = picked(part.mean(r), shape.channels)
            foreseen.value = sum_of_products(powers, map(abs2, channels), foreseen.value)
    least = select(evidence.users[0].is_pilot.value, _SUDDEN * foreseen.value, 0)
    log_weight = select(evidence.energy > least, _log_or_dead(evidence.job.budget.burst), DEAD)
    fit = -(1 + log(evidence.noise.variance + _gaussian_power(evidence, shape))) * evidence.antennas
    return _if_needed(log_weight, fit, best, evidence)


def burst(part: Gaussian, evidence: Evidence, shape: Shape) -> Gaussian:
    """With the Gaussian users' channels unknown, and as strong as this sample needs them to be."""
    needed = evidence.energy / (_gaussian_power(evidence, shape) * evidence.antennas)
    variance = minimum(maximum(needed, 1), _LOUDEST_BURST)
    kept = [int(not shape.gaussian[user]) for user in shape.owners]

    def entry(i: int, j: int) -> Number:
        # A lasting variance over the prior's would upset the pairing, so only the channels get it.
        fresh = (variance if i in shape.channels else 1) * int(i == j)
        return part.covariance[i, j] if kept[i] and kept[j] else fresh

    def mean(r: Count) -> Vector:
        return tuple(m * k for m, k in zip(part.mean(r), kept, strict=True))

    return Gaussian(part.antennas, Hermitian.of(len(kept), entry), mean)


def slip_weight(
    evidence: Evidence, first: Component, shape: Shape, best: Lanes, risk: Lanes
) -> Lanes:
    """The log-weight of a slip of the `first` component, or `DEAD` where this pilot needs none.

    That is where the `best` log-density is not far below that of a sample which fits.
    """
    budget, noise, powers, fit = evidence.job.budget, evidence.noise, _powers(evidence), lanes(0)
    for part in first.parts:
        errors = (part.covariance[i, i] for i in shape.channels)
        variance = sum_of_products(powers, errors, noise.variance)
        fit -= (1 + log(variance)) * part.antennas.length
    log_weight = minimum(_log_chance(budget.slip, evidence) + risk, 0)
    return _if_needed(log_weight, fit, best, evidence)


def slipping_users(shape: Shape) -> list[int]:
    """Those whose channel a filter may take for user 0's: itself, and others with no pilots.

    There are none if one of them has no like state to exchange: slips of phase would then let a
    lock on to it outlive every pilot.
    """
    users = [0, *(k for k, n in enumerate(shape.rotations) if k and n != 1)]
    alike = all(shape.orders[k] == shape.orders[0] and not shape.gaussian[k] for k in users)
    return users if alike else []


def exchanged(component: Component, user: int, evidence: Evidence, shape: Shape) -> Component:
    """With the signals of user 0 and another user in each other's place.

    It loses weight as far as that fits their powers worse.
    """
    if user == 0:
        return component
    own, other = (evidence.users[k].sender.pattern.amplitude for k in (0, user))
    start, order, ratio = shape.channels[user], shape.orders[0], lanes(other / own)

    def swapped(m: Vector) -> Vector:
        mine, theirs = scaled(m[start : start + order], ratio), scaled(m[:order], 1 / ratio)
        return mine + m[order:start] + theirs + m[start + order :]

    log_odds = Variable(0.0)
    for part in component.parts:
        for r in loop(part.antennas):
            m = part.mean(r)
            log_odds.value += sum(abs2(m[i]) - abs2(swapped(m)[i]) for i in (0, start))
    moved = component.map(lambda part: part._replace(mean=lambda r: swapped(part.mean(r))))
    return moved.scaled(minimum(log_odds.value, 0))


def _if_needed(log_weight: Lanes, fit: Lanes, best: Lanes, evidence: Evidence) -> Lanes:
    """`DEAD`, unless a component with the log-density `fit` would matter beside the `best`."""
    log_share = log_weight + fit * evidence.noise.heard - best
    return select(log_share > log(lanes(evidence.job.budget.tolerance)), log_weight, DEAD)


def _powers(evidence: Evidence) -> Vector:
    return tuple(abs2(lanes(user.sender.pattern.amplitude)) for user in evidence.users)


def _gaussian_power(evidence: Evidence, shape: Shape) -> Operand:
    users = zip(evidence.users, shape.gaussian, strict=True)
    return sum(abs2(user.deviation.value) for user, gaussian in users if gaussian)


def _log_chance(probability: Lanes, evidence: Evidence) -> Lanes:
    """A sample that is louder than the link foresees magnifies all log-odds, so it lowers this."""
    antennas = lanes(evidence.antennas)
    loudness = maximum(evidence.energy / (antennas + 2 * sqrt(antennas)), 1)
    return abs2(loudness) * _log_or_dead(probability)


def _log_or_dead(probability: Lanes) -> Lanes:
    return select(lanes(probability) > 0, log(lanes(probability)), DEAD)
