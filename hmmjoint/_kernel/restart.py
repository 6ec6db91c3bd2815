"""Recovery from a wrong lock: every message also holds the prior, at a small weight.

That weight is the chance that the filter has lost the channels. It is too small to matter, and so
costs nothing, until the prior explains something far better than the message does.
"""

from hmmjoint._kernel.evidence import Evidence
from hmmjoint._kernel.mixture import DEAD
from hmmjoint._simd.control import select
from hmmjoint._simd.elementary import abs2, log, maximum, sqrt
from hmmjoint._simd.lanes import Lanes, Operand, lanes

# A lock that has yet to meet some pilots may have the wrong phase, or the users exchanged.
NEW_LOCK_RISK = 7.0  # the log of how much likelier it is to be wrong than an old one
_CLEARED_BY_PILOT = 2.0


def risk_after(risk: Lanes, evidence: Evidence) -> Lanes:
    """What is left of a lock's risk, once it has met this symbol time."""
    pilots = select(evidence.users[0].is_pilot.value, evidence.noise.heard, 0)
    return maximum(risk - _CLEARED_BY_PILOT * pilots, 0)


def restart_weight(evidence: Evidence, log_odds: Lanes, least: Lanes, risk: Operand = 0) -> Lanes:
    """The prior's log-weight, or `DEAD` where odds in its favour leave it under the `least` share.

    A sample that is louder than the link foresees magnifies all log-odds, so it lowers the weight.
    """
    job, antennas = evidence.job, lanes(evidence.antennas)
    loudness = maximum(evidence.energy / (antennas + 2 * sqrt(antennas)), 1)
    lost = abs2(loudness) * _log_or_dead(job.budget.restart) + risk
    log_weight = maximum(lost, _log_or_dead(job.break_probability))
    return select(log_weight + log_odds > log(least), log_weight, DEAD)


def _log_or_dead(probability: Lanes) -> Lanes:
    return select(lanes(probability) > 0, log(lanes(probability)), DEAD)
