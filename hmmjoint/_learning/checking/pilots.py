"""Refuse a recording that the link's pilots don't fit: its bits would be confident nonsense."""

from dataclasses import replace

import numpy as np

from hmmjoint._engine.observation import Samples
from hmmjoint._learning.checking import faults
from hmmjoint._learning.checking.evidence import (
    Mismatch,
    Views,
    clearest,
    score,
    threshold,
    views,
)
from hmmjoint._learning.checking.held_out import HeldOut, hold_out
from hmmjoint._learning.excerpt import Excerpt
from hmmjoint._model.link import Link
from hmmjoint._model.simulator import simulate

_FALSE_ACCEPTANCE = 1e-3
_CERTAIN = 6.0  # a score that chance passes once in a billion
_SIMULATED_SYMBOLS, _TRIALS = 2**17, (8, 64)
_LEAST_SPREAD = 0.8  # of a score, which a few trials may understate
_NO_SIGN = (
    "there is no sign of them. Check the pilot period, offset, frame length and antennas. Too short"
    " or weak a recording needs the link's SNR, SIR and correlation"
)


class PilotCheck:
    """It runs the tests that need no fit at once, on `samples` whose front end is undone."""

    def __init__(self, samples: Samples, like: Link) -> None:
        candidates = views(samples, like)
        self._presence, self._view = _presence(candidates), clearest(candidates)
        if _is_transposed(samples, like, self._presence):
            _refuse(f"they run along its other axis. Try --frame-length {len(samples)}")
        self._is_seen = self._presence > threshold(len(candidates), _FALSE_ACCEPTANCE)
        if self._is_seen:
            _refuse(faults.absent_symbols(self._view, len(like.desired.preamble)))
            _refuse(faults.pilots_among_data(self._view))
        if self._presence < _CERTAIN:
            _refuse(faults.other_pilots(candidates, self._presence))
        _refuse(faults.shifted_parts(self._view))

    def held_out(self, excerpt: Excerpt, link: Link) -> list[HeldOut]:
        """Each half of the pilots in turn, if they have yet to be found."""
        halves = (0,) if self._presence >= _CERTAIN else (0, 1)
        return [test for half in halves if (test := hold_out(excerpt, link, half))]

    def confirm(self, tests: list[HeldOut], link: Link, is_known: bool) -> bool:
        """Whether the pilots were seen, here or by the receiver of the fitted, aligned `link`.

        They may go unseen only where the link `is_known` to be too poor to show them.
        """
        if tests and min(test.score for test in tests) > threshold(1, _FALSE_ACCEPTANCE):
            view = views(tests[0].phases, link).for_noise
            _refuse(faults.pilots_among_data(view))  # as when the fit has locked on to a tone
            if self._presence < _CERTAIN:
                _refuse(faults.shifted_parts(view))
            return True
        if not self._is_seen and not (is_known and self._presence >= self._least_presence(link)):
            _refuse(_NO_SIGN)
        return self._is_seen

    def _least_presence(self, link: Link) -> float:
        """The lowest score that the link itself could give on a recording of this size."""
        n_frames, n_symbols, _ = self._view.samples.shape
        trials = np.clip(_SIMULATED_SYMBOLS // (n_frames * n_symbols), *_TRIALS)
        link = replace(link, antenna_gains=(), dc_offset=())
        recordings = (simulate(link, n_frames, n_symbols, seed).received for seed in range(trials))
        scores = [_presence(views(received, link)) for received in recordings]
        return float(np.mean(scores) - threshold() * np.std(scores).clip(_LEAST_SPREAD))


def _refuse(cause: str | None) -> None:
    if cause is not None:
        raise Mismatch(f"the pilots don't fit the recording: {cause}")


def _presence(candidates: Views) -> float:
    return max(float(score(view.pilot_products.real)) for view in candidates)


def _is_transposed(samples: Samples, link: Link, presence: float) -> bool:
    """Frames and symbols swapped: neighbouring rows share their signs, and chance scores high."""
    if len(samples) == 1:
        return False
    return _presence(views(samples.swapaxes(0, 1), link)) > max(_CERTAIN, 2 * presence)
