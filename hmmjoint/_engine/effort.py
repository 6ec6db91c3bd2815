"""Which runs the receiver makes over a frame: perhaps a warm start, and perhaps a retry."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.budget import (
    automatic,
    choose_budget,
    gaussian_users,
    is_slow_to_lock,
    tightened,
)
from hmmjoint._engine.observation import Observation
from hmmjoint._kernel.job import Budget
from hmmjoint._model.link import Link

# In a shorter frame a wrong lock may never be found out, so it must not be handed on. In a longer
# one the ends hardly count, and the result must not depend on how it is cut into windows.
_RERUN_LENGTHS = range(16, 2**15)
_MORE_WHEN_SHORT = 4  # times the components, in place of a warm start
_FEW_PILOTS = 48  # symbols; in fewer, several locks fit the whole frame, and each needs room
_TIGHTER = 0.1  # the limits then
_USUAL_LENGTH = 200  # symbols


class _Check(NamedTuple):
    drift: float  # the most, in nats
    gaussian_drift: float  # those symbols are integrated only roughly, however large the budget
    tighter: float  # the limits in a retry


# With more users, a given drift hides more errors.
_UP_TO_TWO_USERS, _MORE_USERS = _Check(10, 80, 0.1), _Check(4, 20, 0.01)


class Retry(NamedTuple):
    """A frame whose log-likelihood drifts too far is run again, with a warm start."""

    budget: Budget
    drift: float  # the most, in a frame of the usual length

    def failures(self, drifts: NDArray[np.float64], n_symbols: int) -> NDArray[np.intp]:
        """The frames' numbers. In a longer frame, small faults add up as a random walk."""
        return np.flatnonzero(drifts > self.drift * math.sqrt(max(n_symbols / _USUAL_LENGTH, 1)))


class Effort(NamedTuple):
    budget: Budget
    warm_start: bool = False
    retry: Retry | None = None


def retry_of(link: Link) -> Retry:
    budget, check = automatic(link), _MORE_USERS if len(link.users) > 2 else _UP_TO_TWO_USERS
    drift = check.gaussian_drift if gaussian_users(link) else check.drift
    return Retry(tightened(budget, budget.components, check.tighter), drift)


def choose_effort(
    link: Link, seen: Observation, components: int | None, merge: bool, symmetry: bool
) -> Effort:
    """With three users or more, independent filters could order the interferers differently."""
    is_hard = merge and (is_slow_to_lock(link) or len(link.users) > 2)
    if is_hard and seen.n_symbols < _RERUN_LENGTHS.start:
        components = components or _MORE_WHEN_SHORT * automatic(link).components
    budget = choose_budget(link, seen, components, merge, symmetry)
    if not budget.tolerance or seen.n_symbols not in _RERUN_LENGTHS:  # pruned or exact
        return Effort(budget)
    if components:
        return Effort(budget, is_hard)
    if is_hard and seen.n_symbols < _FEW_PILOTS:
        return Effort(tightened(budget, 2 * budget.components, _TIGHTER), is_slow_to_lock(link))
    return Effort(budget, is_hard, retry_of(link))
