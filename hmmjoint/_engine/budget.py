"""How much of each mixture a link needs.

A filter that misplaces a weight w loses the truth with a probability of about w, and then errs
until the pilots put it right. So w is held below the error rate that the link has anyway, over the
gap between pilots. The kernel keeps as many components as that takes, at each symbol of each frame.
`benchmarks/accuracy.py` checks the result against a far larger receiver.
"""

import functools
import itertools
import math

import numpy as np

from hmmjoint._engine.observation import Observation
from hmmjoint._engine.tracking import least_covariance, tracking_of
from hmmjoint._kernel.job import Budget
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

MAX_HYPOTHESES = 2**16
KALMAN = Budget(components=1, children=256, pairs=256, tolerance=1e-9)
"""One Gaussian in each message."""

_MOST_ON_LONG_FRAMES = 1024  # components; time grows as the square
_MOST_CHILDREN = 1024
_MOST_LISTED = 2**14
_MOST_WEIGHED = 2**22  # children, at one symbol
_NARROWEST_GAP, _WIDEST_GAP = 4, 25  # pilots beyond these, or none, are treated alike
_ERROR_RATES = (1e-12, 3e-3)  # above these, bursts are rare beside the other errors
_RISK = 0.12  # of a wrong lock at a symbol: times the error rate, over the gap
_RESTART = 0.02  # times the risk
_LOOSER = 10  # than the risk, the tolerance is with common errors and close pilots
_MERGE_COST, _PLAIN_BITS = 0.02, 16  # with this many unknown bits from one pilot to the next
_COMMON_ERRORS = 3e-4  # with fewer, merging is more careful
_BESIDE_GAUSSIAN, _SLOW_CHANGE = 80, 0.06  # over the hypotheses; lost correlation between pilots
_AMONG_OTHERS = 0.1  # where another interferer can be taken for the Gaussian one
_FEWEST_FOR_SUBSPACE, _MOST_STATE_FOR_SUBSPACE = 16, 8  # hypotheses, and entries
_CROWD, _NO_LOCK, _MOST_CROWDING = 1024, 0.1, 2.5  # hypotheses, an error rate, and a factor
_CAREFUL = 1e-3  # how much tighter the limits are with a given number of components
_SLOW_TO_LOCK, _AS_POINTS = 64, 4  # hypotheses, and what a Gaussian user counts as
_SLACK = 2  # how much looser limits may be where a warm start or a retry makes up for a lost lock
_MOST_RELOCKING = 4  # how much tighter merging is then on fast fading
_FEW_HYPOTHESES, _FEWEST_PAIRS = 16, 0.4  # the latter for each component


def pilot_gap(user: User) -> int:
    """The greatest distance from one pilot to the next."""
    places = [place for place, pilot in enumerate(user.pilots) if pilot]
    if not places:
        return _WIDEST_GAP
    ends = [*places, places[0] + len(user.pilots)]
    return min(max(_NARROWEST_GAP, *(b - a for a, b in itertools.pairwise(ends))), _WIDEST_GAP)


def error_rate(link: Link) -> float:
    """Roughly, the least of the users' error rates: that of diversity, with the tracking errors."""
    tracking = tracking_of(link)
    errors = np.diag(least_covariance(link)).real[tracking.channels] / 2  # from past and future
    noise = link.noise_variance / link.total_power + errors @ tracking.powers
    diversity = max(link.antennas - gaussian_users(link), 0.5)
    return min(
        0.5 * (1 + power * _least_distance(user) ** 2 / (4 * noise)) ** -diversity
        for k, (user, power) in enumerate(zip(link.users, tracking.powers, strict=True))
        if k == 0 or (user.constellation.points and any(user.pilots + user.preamble))
    )


def _least_distance(user: User) -> float:
    points = np.array(user.constellation.points)
    return np.partition(abs(points[:, None] - points), 1)[:, 1].min()


def gaussian_users(link: Link) -> int:
    return sum(user.constellation is GAUSSIAN for user in link.users)


def _sparseness(gap: int) -> float:
    """How much harder sparse pilots make it to tell user 0 from a Gaussian user."""
    return (gap / _NARROWEST_GAP) ** 3


def _hypotheses(link: Link) -> int:
    hypotheses = math.prod(len(user.constellation.points) or 1 for user in link.users)
    if hypotheses > MAX_HYPOTHESES:
        raise ValueError(
            f"the users' constellations make {hypotheses:,} combinations of symbols, and the limit"
            f" is {MAX_HYPOTHESES:,}: take a weak user's constellation as GAUSSIAN"
        )
    return hypotheses


def is_slow_to_lock(link: Link) -> bool:
    return _hypotheses(link) * _AS_POINTS ** gaussian_users(link) >= _SLOW_TO_LOCK


def needs_signal_subspace(link: Link) -> bool:
    """With few points merges are too rare to repay its time, and large states compile slowly."""
    points = max(len(user.constellation.points) for user in link.users)
    is_small = sum(tracking_of(link).orders) <= _MOST_STATE_FOR_SUBSPACE
    return points > 2 and _hypotheses(link) >= _FEWEST_FOR_SUBSPACE and is_small


def _crowding(link: Link) -> float:
    """Over 1 where so many hypotheses make it hard to find a lock that would then be held."""
    rate = error_rate(link)
    if _hypotheses(link) < _CROWD or rate > _NO_LOCK:
        return 1
    return float(np.clip(rate / _COMMON_ERRORS, 1, _MOST_CROWDING))


def _pace(link: Link, gap: int) -> float:
    """Over 1 where one pilot says little of the channel at the next."""
    return (1 - float(abs(link.desired.fading.autocorrelation(gap)))) / _SLOW_CHANGE


def _gaussian_slack(link: Link, gap: int) -> float:
    """How much looser the limits may be, since Gaussian symbols blur what a merge would lose.

    Less so with more antennas, or where pilots say little of the channel between them.
    """
    if not gaussian_users(link):
        return 1
    if len(link.users) > 2:
        return _AMONG_OTHERS
    share = min(2 / link.antennas, 1) ** 2 / max(_pace(link, gap), 1) ** 1.5 / _sparseness(gap)
    return max(share * _BESIDE_GAUSSIAN / max(_hypotheses(link), 4), 1)


def _merge_cost(link: Link, rate: float, gap: int) -> float:
    """Lower with more unknown bits between pilots, with more antennas, and with rarer errors.

    And where a lock that is slow to find must be found again and again.
    """
    care = min(rate / _COMMON_ERRORS, 1) * min(2 / link.antennas, 1)
    bits = gap * math.log2(max(_hypotheses(link), 4))
    relocking = np.clip(2 * _pace(link, gap), 1, _MOST_RELOCKING) if is_slow_to_lock(link) else 1
    return _MERGE_COST * (_PLAIN_BITS / bits) ** 1.4 * math.sqrt(care) / float(relocking)


def _pair_share(hypotheses: int) -> float:
    """With few hypotheses, a few pairs describe the channels at one symbol."""
    return float(np.interp(hypotheses, [_FEW_HYPOTHESES, _SLOW_TO_LOCK], [_FEWEST_PAIRS, 1]))


def _recovery(link: Link, risk: float, gap: int) -> dict[str, float]:
    """The weights of the ways to recover. Beside a Gaussian user, restarts stand in for slips."""
    if not gaussian_users(link):
        return {"restart": _RESTART * risk, "slip": risk}
    return {"restart": min(_RESTART * _sparseness(gap), 1) * risk, "slip": risk, "burst": risk}


@functools.lru_cache(maxsize=64)
def automatic(link: Link) -> Budget:
    """Enough for near-optimal detection. The limits only bound the time and the memory."""
    hypotheses = _hypotheses(link)
    rate, gap = float(np.clip(error_rate(link), *_ERROR_RATES)), pilot_gap(link.desired)
    crowding = _crowding(link)
    wanted = min(crowding * 16 * math.sqrt(gap), 64 * math.sqrt(crowding))
    components = min(round(wanted), _MOST_WEIGHED // (4 * hypotheses))
    children = components * max(math.isqrt(hypotheses // 8), 4)
    risk, slack = _RISK * rate / gap, _SLACK if hypotheses >= _SLOW_TO_LOCK else 1
    blur = _gaussian_slack(link, gap)
    looseness = 1 + _LOOSER * math.sqrt(rate / _ERROR_RATES[1]) * _NARROWEST_GAP / gap
    is_plain = len(link.users) <= min(link.antennas, 2) and not gaussian_users(link)  # firm locks
    return Budget(
        components=components,
        children=min(children, round(_MOST_CHILDREN * math.sqrt(crowding))),
        pairs=round(components * (_pair_share(hypotheses) if is_plain else 1)),
        tolerance=risk * looseness * (_SLACK if is_plain else slack) * math.sqrt(max(blur, 1)),
        merge_cost=_merge_cost(link, rate, gap) * slack * blur / crowding,
        **_recovery(link, risk, gap),
    )


def tightened(budget: Budget, components: int, factor: float) -> Budget:
    return budget._replace(
        components=components,
        children=max(8 * components, 2 * budget.children),
        pairs=max(components, 2 * budget.pairs),
        tolerance=budget.tolerance * factor,
        merge_cost=budget.merge_cost * factor,
        slip=budget.slip * factor,
    )


def choose_budget(
    link: Link,
    seen: Observation,
    components: int | None = None,
    merge: bool = True,
    symmetry: bool = True,
) -> Budget:
    """With room for every sequence of symbols, less those that symmetry hides, be exact."""
    budget, n_symbols = automatic(link), seen.n_symbols
    rotations = math.prod(n or 1 for n in seen.hidden_rotations(link)[1:]) if symmetry else 1
    room = components or budget.components
    bits = sum(user.bits_in(n_symbols) for user in link.users)
    enumerable = all(u.constellation.points for u in link.users) and not link.break_probability
    if enumerable and bits < (room * rotations).bit_length():
        return Budget(components=2**bits, children=2**bits, pairs=2**bits * rotations)
    if room > _MOST_ON_LONG_FRAMES:
        raise ValueError(
            f"components = {room} is too large for frames of {n_symbols} symbols: over"
            f" {_MOST_ON_LONG_FRAMES} are only for frames short enough to be enumerated"
        )
    if not merge:
        pairs = min(_MOST_LISTED, _MOST_WEIGHED // _hypotheses(link))
        return Budget(components=room, children=room, pairs=pairs, merge=False)
    return tightened(budget, components, _CAREFUL) if components else budget
