"""How many components and how much precision a link needs.

`benchmarks/accuracy.py` checks these rules against a converged receiver.
"""

import itertools
import math

from hmmjoint._kernel.job import Budget
from hmmjoint._link import Link, User

ALL_PAIRS = 2**62
KALMAN = Budget(components=1, opening_components=1, merge=True, pairs=ALL_PAIRS)
_SELECTION_PAYS_BELOW = 32  # components; past that, finding the best pairs costs more than all do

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


def automatic(link: Link, rotations: int) -> Budget:
    """Components for near-optimal detection. Each rotation that is spelled out needs its own."""
    size = max(len(user.constellation.points) for user in link.users)
    gap = pilot_gap(link.desired)
    keep, opening, pairs = (3, 6, 4) if gap <= 4 else (8, 12, 12)
    if size > 2:
        keep, opening, pairs = 8, 16, 12
    unused_rotations = (
        link.interferer.constellation.rotations if link.interferer else 1
    ) // rotations
    return Budget(
        keep * unused_rotations, opening * unused_rotations, True, pairs * unused_rotations
    )


def choose_budget(
    link: Link, n_symbols: int, components: int | None, merge: bool, rotations: int
) -> Budget:
    if components is None and merge:
        budget = automatic(link, rotations)
    else:
        keep = components or 2 * automatic(link, rotations).opening_components
        select = merge and keep < _SELECTION_PAYS_BELOW
        budget = Budget(keep, keep, merge, max(8, 2 * keep) if select else ALL_PAIRS)
    bits = sum(user.bits_in(n_symbols) for user in link.users)
    if bits < budget.opening_components.bit_length():  # room for every sequence: be exact
        return Budget(2**bits, 2**bits, merge, ALL_PAIRS)
    return budget
