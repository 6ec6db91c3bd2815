"""The test of a fitted link: hide half of the pilots, and let the receiver detect them as data."""

import math
from typing import NamedTuple

import numpy as np

from hmmjoint._engine.observation import Flags, Samples, Vector
from hmmjoint._learning.checking.evidence import (
    Mismatch,
    error_probabilities,
    is_plainly_more,
    score,
)
from hmmjoint._learning.excerpt import Excerpt
from hmmjoint._learning.parameters import with_user
from hmmjoint._model.link import Link
from hmmjoint._model.user import User
from hmmjoint._receivers.bp import BeliefPropagation

_LEAST_PILOTS = 20  # half of fewer can't reach a telling score
_ON_A_POINT = 0.02
_TOLERATED, _DEVIATIONS, _ONE_BURST = 1.5, 4.0, 5  # a factor on the errors, and chance beyond it
_SCALES = np.geomspace(1, 1e-4, 97)


class HeldOut(NamedTuple):
    """How the receiver did.

    Negating a data sample negates its phase and leaves the others be. So the `score` of the hidden
    symbols is one of random signs, unless they are the pilots.
    """

    score: float
    phases: Samples  # of all the desired user's symbols, (frames, symbols, 1)
    margins: Vector  # the hidden pilots' LLRs, positive where they are right

    def require_honest_llrs(self) -> None:
        errors, expected = _errors(self.margins)
        if is_plainly_more(errors, expected, len(self.margins)):
            raise Mismatch(
                f"no link fits the recording: told that some pilots are data, the receiver gets"
                f" {errors:,} of their {len(self.margins):,} bits wrong, and expects"
                f" {expected:,.0f}. Look for dropped samples, clipping, echoes and a"
                " drifting symbol clock"
            )


def hold_out(excerpt: Excerpt, link: Link, half: int) -> HeldOut | None:
    """Hide the even (0) or odd (1) periodic pilots. None if they are too few."""
    link = excerpt.aligned(link)
    if (hidden := _without_half(excerpt, link, half)) is None:
        return None
    smoothed, n_symbols = excerpt.smoothed(hidden), excerpt.seen.n_symbols
    phases = np.sign(np.vecdot(smoothed.channel, smoothed.cleaned))
    sent = link.desired.known_symbols(n_symbols) * hidden.desired.data_mask(n_symbols)
    margins = _margins(smoothed.llr, link.desired, hidden.desired, excerpt.seen.missing)
    return HeldOut(float(score((phases * sent.conj()).real)), phases[..., None], margins)


def llr_scale(excerpt: Excerpt, link: Link) -> float:
    """What makes BP's LLRs predict its errors on hidden pilots: 1, unless they plainly don't."""
    link, seen, found = excerpt.aligned(link), excerpt.seen, [np.zeros(0)]
    receiver = BeliefPropagation(workers=excerpt.workers, outliers="keep")
    for half in (0, 1):
        if hidden := _without_half(excerpt, link, half):
            llr = receiver(seen.masked(), hidden).llr
            found.append(_margins(llr, link.desired, hidden.desired, seen.missing))
    errors, expected = _errors(margins := np.concatenate(found))
    if errors < _TOLERATED * expected + _DEVIATIONS * math.sqrt(_TOLERATED * expected) + _ONE_BURST:
        return 1.0
    enough = (scale for scale in _SCALES if _errors(scale * margins)[1] >= errors)
    return float(next(enough, _SCALES[-1]))


def _errors(margins: Vector) -> tuple[int, float]:
    """Those that were made, and those that the LLRs predict."""
    return int(np.count_nonzero(margins < 0)), float(error_probabilities(margins).sum())


def _without_half(excerpt: Excerpt, link: Link, half: int) -> Link | None:
    """A pilot that is no point would mislead the receiver as data, so it stays if others can go."""
    user, (n_frames, n_symbols) = link.desired, excerpt.seen.missing.shape
    n_pilots = np.count_nonzero(user.known_symbols(n_symbols)[len(user.preamble) :])
    if n_pilots < 2 or n_pilots * n_frames < _LEAST_PILOTS:
        return None
    pilots = list(user.pilots * 2)
    symbols = np.array([complex(pilot) for pilot in pilots])
    is_point = _nearest_points(symbols, user)[1]
    for place in np.flatnonzero(is_point if is_point.any() else symbols)[half::2]:
        pilots[place] = 0
    return with_user(link, 0, pilots=pilots)


def _nearest_points(symbols: Samples, user: User) -> tuple[np.ndarray, Flags]:
    """Each symbol's label, and whether it is a pilot that lies on that point."""
    distances = abs(symbols[:, None] - user.constellation.points)
    return distances.argmin(axis=1), (symbols != 0) & (distances.min(axis=1) < _ON_A_POINT)


def _margins(llr: Vector, user: User, hidden: User, missing: Flags) -> Vector:
    """Of the pilots of `user` that were data to the receiver, and are points."""
    is_data = hidden.data_mask(missing.shape[1])
    labels, is_point = _nearest_points(user.known_symbols(missing.shape[1])[is_data], user)
    signs = 1 - 2 * user.constellation.labels[labels]
    return (llr.reshape(len(llr), *signs.shape) * signs)[is_point & ~missing[:, is_data]].ravel()
