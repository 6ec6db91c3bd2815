"""Refuse a recording that the link's pilots don't fit: its bits would be confident nonsense."""

import numpy as np

from hmmjoint._learning.checking import faults
from hmmjoint._learning.checking.carrier import harmful_offset
from hmmjoint._learning.checking.evidence import (
    Samples,
    View,
    Views,
    clearest,
    score,
    threshold,
    views,
)
from hmmjoint._learning.checking.held_out import hold_out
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


class PilotMismatch(ValueError):
    """The desired user's known symbols are not where, or what, the link says."""


def check_pilots(received: Samples, link: Link, *, knows_fading: bool, knows_ratios: bool) -> bool:
    """Raise PilotMismatch, or return whether the desired user's pilots were seen.

    They may go unseen only where the link is known to be too poor to show them in so few symbols.
    """
    candidates, user = views(received, link), link.desired
    presence = _presence(candidates)
    if _is_transposed(received, link, presence):
        _refuse(f"they run along its other axis. Try --frame-length {len(received)}")
    unbent = clearest([candidates.for_noise, candidates.for_interferer])
    correlation = user.correlation if knows_fading else None
    if offset := harmful_offset(unbent, user.constellation.rotations, correlation):
        _refuse(f"they turn by about {offset:+.3g} cycles per symbol. Add that to --carrier-offset")
    view = clearest(candidates)
    is_seen = presence > threshold(len(candidates), _FALSE_ACCEPTANCE)
    is_known = knows_fading and knows_ratios
    if is_seen:
        _refuse(faults.absent_symbols(view, len(user.preamble)) or faults.pilots_among_data(view))
    if presence < _CERTAIN:
        _refuse(faults.other_pilots(candidates, presence))
        if not is_known:
            is_seen |= _is_seen_by_detector(received, link)
    if not is_seen and not (is_known and presence >= _least_presence(link, view)):
        _refuse(_NO_SIGN)
    _refuse(faults.shifted_parts(view))
    return is_seen


def _refuse(cause: str | None) -> None:
    if cause is not None:
        raise PilotMismatch(f"the pilots don't fit the recording: {cause} (--no-check skips this)")


def _presence(candidates: Views) -> float:
    return max(float(score(view.pilot_products.real)) for view in candidates)


def _is_transposed(received: Samples, link: Link, presence: float) -> bool:
    """Frames and symbols swapped: neighbouring rows share their signs, and chance scores high."""
    if received.ndim < 3 or len(received) == 1:
        return False
    return _presence(views(received.swapaxes(0, 1), link)) > max(_CERTAIN, 2 * presence)


def _is_seen_by_detector(received: Samples, link: Link) -> bool:
    held_out = hold_out(received, link)
    if held_out is None or held_out.score < threshold(1, _FALSE_ACCEPTANCE):
        return False
    view = views(held_out.phases, link).for_noise
    _refuse(faults.pilots_among_data(view) or faults.shifted_parts(view))
    return True


def _least_presence(link: Link, view: View) -> float:
    """The lowest score that the link itself could give on a recording of this size."""
    n_frames, n_symbols, _ = view.samples.shape
    trials = np.clip(_SIMULATED_SYMBOLS // (n_frames * n_symbols), *_TRIALS)
    recordings = (simulate(link, n_frames, n_symbols, seed).received for seed in range(trials))
    scores = [_presence(views(received, link)) for received in recordings]
    return float(np.mean(scores) - threshold() * np.std(scores).clip(_LEAST_SPREAD))
