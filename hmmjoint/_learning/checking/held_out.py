"""The test of a fitted link: hide half of the pilots, and let the receiver detect them as data."""

from typing import NamedTuple

import numpy as np

from hmmjoint._learning.checking.evidence import (
    Mismatch,
    error_probabilities,
    is_plainly_more,
    score,
)
from hmmjoint._learning.excerpt import Excerpt
from hmmjoint._learning.moments import Samples
from hmmjoint._learning.parameters import with_user
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

_LEAST_PILOTS = 20  # half of fewer can't reach a telling score
_ON_A_POINT = 0.02


class HeldOut(NamedTuple):
    """How the receiver did.

    Negating a data sample negates its phase and leaves the others be. So the `score` of the hidden
    symbols is one of random signs, unless they are the pilots.
    """

    score: float
    phases: Samples  # of all the desired user's symbols, (frames, symbols, 1)
    bits: int  # in the hidden pilots that are points of the constellation
    errors: int
    expected_errors: float

    def require_honest_llrs(self) -> None:
        if is_plainly_more(self.errors, self.expected_errors, self.bits):
            raise Mismatch(
                f"no link fits the recording: told that some pilots are data, the receiver gets"
                f" {self.errors:,} of their {self.bits:,} bits wrong, and expects"
                f" {self.expected_errors:,.0f}. Look for dropped samples, clipping, echoes and a"
                " drifting symbol clock"
            )


def hold_out(excerpt: Excerpt, link: Link, half: int) -> HeldOut | None:
    """Hide the even (0) or odd (1) periodic pilots. None if they are too few."""
    link, (n_frames, n_symbols) = excerpt.aligned(link), excerpt.seen.missing.shape
    known = link.desired.known_symbols(n_symbols)
    n_pilots = np.count_nonzero(known[len(link.desired.preamble) :])
    if n_pilots < 2 or n_pilots * n_frames < _LEAST_PILOTS:
        return None
    link = with_user(link, 0, pilots=_without_half(link.desired, half))
    smoothed, is_data = excerpt.smoothed(link), link.desired.data_mask(n_symbols)
    phases = np.sign(np.vecdot(smoothed.channel, smoothed.cleaned))
    sent = known[is_data]  # 0 at true data
    constellation = link.desired.constellation
    distances = abs(sent[:, None] - constellation.points)
    counts = (sent != 0) & (distances.min(axis=1) < _ON_A_POINT) & ~excerpt.seen.missing[:, is_data]
    llr = smoothed.llr.reshape(n_frames, len(sent), -1)
    is_wrong = (llr < 0) != constellation.labels[distances.argmin(axis=1)]
    return HeldOut(
        float(score((phases[:, is_data] * sent.conj()).real)),
        phases[..., None],
        llr[counts].size,
        int(is_wrong[counts].sum()),
        float(error_probabilities(llr[counts]).sum()),
    )


def _without_half(user: User, half: int) -> list[complex]:
    pilots = list(user.pilots * 2)
    for place in [place for place, pilot in enumerate(pilots) if pilot][half::2]:
        pilots[place] = 0
    return pilots
