"""How many components and how much precision a link needs.

`benchmarks/accuracy.py` checks these rules against a converged receiver.
"""

import itertools
import math

from hmmjoint._kernel.job import Budget
from hmmjoint._model.link import Link, User

ALL_PAIRS = 2**32
KALMAN = Budget(components=1, startup_components=1, merge=True, pairs=ALL_PAIRS)
_MOST_ON_LONG_FRAMES = 1024  # time grows as the square
_WEAK_INTERFERER_DB = 8
_LEVELS = (
    Budget(components=3, startup_components=6, merge=True, pairs=4, fewer_after_pilot=1),
    Budget(components=4, startup_components=8, merge=True, pairs=6),
    Budget(components=6, startup_components=12, merge=True, pairs=10),
    Budget(components=8, startup_components=16, merge=True, pairs=14),
    Budget(components=12, startup_components=18, merge=True, pairs=24),
    Budget(components=16, startup_components=22, merge=True, pairs=32),
    Budget(components=24, startup_components=32, merge=True, pairs=48),
)

# The least of max(1 - a^2, N0 / power) that each precision can resolve.
_FLOOR = {"single": 1e-5, "double": 1e-13}
_SINGLE_INNOVATION, _SINGLE_NOISE = 5e-4, 1e-8


def choose_precision(link: Link, precision: str) -> str:
    """Single, where its rounding is far below the uncertainty that fading adds at each symbol."""
    innovation = min(1 - user.correlation**2 for user in link.users)
    noise = link.noise_variance / link.total_power
    if precision == "auto":
        easy = innovation >= _SINGLE_INNOVATION and noise >= _SINGLE_NOISE
        precision = "single" if easy else "double"
    if max(innovation, noise) < _FLOOR[precision] or noise < _FLOOR[precision] ** 2:
        remedy = 'use precision="auto"' if precision == "single" else "raise noise_variance"
        raise ValueError(
            f"{precision} precision can't resolve a link with 1 - correlation^2 = {innovation:.2g}"
            f" and noise {-10 * math.log10(noise):.0f} dB below the signal: {remedy}"
        )
    return precision


def pilot_gap(user: User) -> float:
    """The greatest distance from one pilot to the next."""
    places = [place for place, pilot in enumerate(user.pilots) if pilot]
    if not places:
        return math.inf
    return max(b - a for a, b in itertools.pairwise([*places, places[0] + len(user.pilots)]))


def _level(link: Link) -> int:
    """Harder links have more ways to go wrong between one pilot and the next."""
    gap = pilot_gap(link.desired)
    drift = gap * (1 - min(user.correlation for user in link.users))
    points = max(len(user.constellation.points) for user in link.users)
    many = link.antennas > 3  # their spreads are averaged in a merge, which then loses more
    demands = (
        (1, gap > 4 or drift > 0.045 or link.antennas > 4 or link.snr_db < 10),
        (2 + many, gap > 8 or drift > 0.15),
        (2 + (gap > 4) + (link.antennas > 4), link.antennas > 2 and link.snr_db < 5),
        (3, drift > 0.4 or link.sir_db < -20),
        (3 + (points > 4), points > 2),
        (5 + (gap > 8), points > 2 and gap > 4),
        (4 + many, gap > 16),
    )
    return max((level for level, applies in demands if applies), default=0)


def _effort(link: Link, lost_pilots: bool) -> Budget:
    level = max(_level(link), int(lost_pilots))  # it takes 4 to hold sign and identity open
    budget = _LEVELS[level]
    # A weak interferer's near-equal pairs crowd out the light one that has h's other sign.
    if link.sir_db > _WEAK_INTERFERER_DB:
        return budget._replace(pairs=2 * budget.pairs if level < 2 else ALL_PAIRS)
    # One antenna's samples tell pairs apart less well.
    return budget._replace(pairs=2 * budget.pairs) if link.antennas == 1 else budget


def automatic(link: Link, rotations: int, lost_pilots: bool = False) -> Budget:
    """Enough for near-optimal detection, when a component stands for `rotations` of h'."""
    budget = _effort(link, lost_pilots)
    factor = link.interferer.constellation.rotations // rotations if link.interferer else 1
    return budget._replace(
        components=factor * budget.components,
        startup_components=factor * budget.startup_components,
        pairs=factor * budget.pairs,
    )


def choose_budget(
    link: Link,
    n_symbols: int,
    components: int | None,
    merge: bool,
    rotations: int,
    lost_pilots: bool = False,
) -> Budget:
    """A given number of components is kept throughout, and every pair of them is used."""
    budget = automatic(link, rotations, lost_pilots and merge)
    if components is not None or not merge:
        keep = components or 2 * budget.startup_components
        budget = Budget(keep, keep, merge, ALL_PAIRS)
    bits = sum(user.bits_in(n_symbols) for user in link.users)
    if budget.components > _MOST_ON_LONG_FRAMES and bits > budget.components.bit_length() + 5:
        raise ValueError(
            f"components = {budget.components} is too large for frames of {n_symbols} symbols: over"
            f" {_MOST_ON_LONG_FRAMES} are only for frames short enough to be enumerated"
        )
    if bits < budget.startup_components.bit_length():  # room for every sequence: be exact
        return Budget(2**bits, 2**bits, merge, ALL_PAIRS)
    return budget
