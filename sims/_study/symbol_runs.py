"""Runs of symbols that hide a fade from a tracker, which importance sampling makes likelier.

While two BPSK users send equal symbols, only h + h' is received, and a tracker loses h - h';
opposite symbols hide h + h'. The longest bursts of errors begin with such a run during a fade.
With larger constellations long runs are too rare to matter.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import hmmjoint as hj

Array = NDArray[Any]

_REACH = 3  # symbols on each side of the fade
_FORCED_SHARE = 0.6  # of those, which are set to hide it


class SymbolRun(NamedTuple):
    """The follower sends `sign` times the leader's symbol. It is never user 0, who may be coded."""

    leader: int
    follower: int
    sign: float

    @classmethod
    def hiding(cls, d: Array, link: hj.Link) -> "SymbolRun | None":
        """The run that hides the combination d, if that is one of two BPSK users."""
        users = np.flatnonzero(d).tolist()
        if [link.users[k].constellation for k in users] != [hj.BPSK, hj.BPSK]:
            return None
        leader, follower = users
        return cls(leader, follower, -float((d[leader] / d[follower]).real))

    def force(
        self, frames: hj.Frames, link: hj.Link, chosen: Array, t: Array, rng: np.random.Generator
    ) -> None:
        """Around time `t` of each chosen frame, in place."""
        sent, (targets, free) = frames.users[self.follower], self._targets(frames, link)
        near = abs(np.arange(free.shape[1]) - t[:, None]) <= _REACH
        forced = free[chosen] & near & (rng.random(near.shape) < _FORCED_SHARE)
        sent.symbols[chosen] = np.where(forced, targets[chosen], sent.symbols[chosen])
        data = link.users[self.follower].data_mask(free.shape[1])
        assert sent.bits is not None
        sent.bits[chosen] = sent.symbols[chosen][:, data].real < 0

    def log_ratio(self, frames: hj.Frames, link: hj.Link) -> Array:
        """Of the symbols' probability with a run forced around each time, to that with none."""
        targets, free = self._targets(frames, link)
        hidden = frames.users[self.follower].symbols == targets
        each = np.where(hidden, np.log1p(_FORCED_SHARE), np.log1p(-_FORCED_SHARE)) * free
        return ndimage.convolve1d(each, np.ones(2 * _REACH + 1), mode="constant")

    def _targets(self, frames: hj.Frames, link: hj.Link) -> tuple[Array, Array]:
        """The symbols that would hide the fade, and where the follower is free to send them."""
        targets = self.sign * frames.users[self.leader].symbols
        data = link.users[self.follower].data_mask(targets.shape[1])
        return targets, data & ((targets == 1) | (targets == -1))
