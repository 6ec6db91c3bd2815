"""A second opinion on pilots that only a detector can see: sparse, or under a strong interferer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hmmjoint._learning.checking.evidence import Samples, score
from hmmjoint._learning.fit import Fit, fit_link
from hmmjoint._model.link import Link, User
from hmmjoint._receivers.bp import BeliefPropagation

_MOST_SYMBOLS, _MOST_FITTED = 2**17, 2**13
_LEAST_PILOTS = 20  # half of fewer can't reach a telling score


class HeldOut(NamedTuple):
    score: float
    phases: Samples  # of the desired user's symbols, (frames, symbols, 1)


def hold_out(received: Samples, like: Link) -> HeldOut | None:
    """How well a fitted receiver recovers every other pilot when told that it is data.

    Negating a data sample negates its estimate and leaves the others be, so the score is again one
    of random signs unless the hidden symbols are pilots. Each half is hidden in turn, and the lower
    score counts. None if the periodic pilots are too few.
    """
    frames = received.reshape(-1, *received.shape[-2:])[:, :_MOST_SYMBOLS]
    frames = frames[: _MOST_SYMBOLS // frames.shape[1]]
    known = like.desired.known_symbols(frames.shape[1])
    n_pilots = np.count_nonzero(known[len(like.desired.preamble) :])
    if n_pilots < 2 or n_pilots * len(frames) < _LEAST_PILOTS:
        return None
    fit, scores = fit_link(frames, like, max_symbols=_MOST_FITTED), []
    for half in (0, 1):
        user = _without_half(fit.link.desired, half)
        phases = _phases(frames, fit, user)
        hidden = known != user.known_symbols(len(known))
        scores.append(float(score((phases[:, hidden] * known[hidden].conj()).real)))
    return HeldOut(min(scores), phases[..., None])


def _without_half(user: User, half: int) -> User:
    pilots = np.array(user.pilots * 2)
    pilots[pilots.nonzero()[0][half::2]] = 0
    return replace(user, pilots=tuple(pilots))


def _phases(frames: Samples, fit: Fit, desired: User) -> Samples:
    """Cancel the interference and combine the antennas; 0 where a sample is missing."""
    masked = np.ma.array(frames, mask=np.broadcast_to(fit.missing[..., None], frames.shape))
    posterior = BeliefPropagation(outliers="keep")(
        masked, replace(fit.link, users=(desired, *fit.link.users[1:]))
    )
    cleaned = frames - np.asarray(posterior.interference)
    return np.sign(np.vecdot(np.asarray(posterior.channel), cleaned)) * ~fit.missing
