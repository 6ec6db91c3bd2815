"""How much of each mixture a link needs.

One number decides: the share of a mixture's weight that may be misplaced. A misplaced weight w
makes errors with a probability of about w, so it is held below the error rate that the link has
anyway. The kernel then keeps, at each symbol of each frame, as many components as that takes.
`benchmarks/accuracy.py` checks the result against a far larger receiver.
"""

import functools
import math

import numpy as np

from hmmjoint._engine.tracking import least_covariance, tracking_of
from hmmjoint._kernel.job import Budget
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link

MAX_HYPOTHESES = 2**16
MOST_COMPONENTS = 32  # by default
KALMAN = Budget(components=1, children=256, pairs=64, tolerance=1e-9, restart=0.0, merge=True)
"""One Gaussian in each message."""

_MOST_ON_LONG_FRAMES = 1024  # components; time grows as the square
_MOST_LISTED = 2**14
_TOLERANCES = (1e-12, 1e-3)
_CAREFUL = 1e-4  # the tolerance with a given number of components, over the default's


def error_rate(link: Link) -> float:
    """Roughly, the least of the users' error rates: that of diversity, with the tracking errors."""
    tracking, p = tracking_of(link), least_covariance(link)
    errors = np.diag(p).real[np.cumsum((0, *tracking.orders[:-1]))] / 2  # from past and future
    noise = link.noise_variance / link.total_power + errors @ tracking.powers
    nulled = sum(user.constellation is GAUSSIAN for user in link.users)
    rates = []
    for k, (user, power) in enumerate(zip(link.users, tracking.powers, strict=True)):
        if k == 0 or (user.constellation.points and any(user.pilots + user.preamble)):
            points = np.array(user.constellation.points)
            gap = np.partition(abs(points[:, None] - points), 1, axis=1)[:, 1].min()
            rates.append(
                0.5 * (1 + power * gap**2 / (4 * noise)) ** -max(link.antennas - nulled, 0.5)
            )
    return min(rates)


@functools.lru_cache(maxsize=64)
def automatic(link: Link, components: int | None = None) -> Budget:
    """Enough for near-optimal detection. With `components`, those are used wherever they help."""
    hypotheses = math.prod(len(user.constellation.points) or 4 for user in link.users)
    if hypotheses > MAX_HYPOTHESES:
        raise ValueError(
            f"the users' constellations make {hypotheses:,} combinations of symbols, and the limit"
            f" is {MAX_HYPOTHESES:,}: take a weak user's constellation as GAUSSIAN"
        )
    tolerance = float(np.clip(T["c"] * error_rate(link), 1e-12, T["top"]))
    restart = max(tolerance * T["rho"], link.break_probability)
    if components is None:
        n = int(T["n"])
        knobs = tuple(float(T[k]) for k in ("kappa", "res", "child", "pair", "mom", "c", "c", "c"))
        return Budget(n, int(T["L"]), int(T["P"]), tolerance, restart, True, knobs)
    children, pairs = (min(n * components, _MOST_LISTED) for n in (8, 4))
    return Budget(
        components,
        max(children, 64),
        max(pairs, 64),
        tolerance * _CAREFUL,
        restart,
        True,
    )


T = dict(  # noqa: C408
    c=0.3, top=1e-3, n=32, L=128, P=128, rho=0.02, kappa=0, res=2, child=1, pair=1, mom=10
)


def choose_budget(
    link: Link, n_symbols: int, rotations: int, components: int | None = None, merge: bool = True
) -> Budget:
    """With room for every sequence of symbols, of which one stands for `rotations`, be exact."""
    budget = automatic(link, components)
    bits = sum(user.bits_in(n_symbols) for user in link.users)
    discrete = all(user.constellation.points for user in link.users)
    if (
        discrete
        and not link.break_probability
        and bits <= 32
        and 2**bits <= budget.components * rotations
    ):
        return Budget(2**bits, 2**bits, 2**bits, 0.0, 0.0, True)
    if budget.components > _MOST_ON_LONG_FRAMES:
        raise ValueError(
            f"components = {budget.components} is too large for frames of {n_symbols} symbols: over"
            f" {_MOST_ON_LONG_FRAMES} are only for frames short enough to be enumerated"
        )
    if merge:
        return budget
    return Budget(budget.components, _MOST_LISTED, _MOST_LISTED, 0.0, link.break_probability, False)
