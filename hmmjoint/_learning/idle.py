"""Find the stretches of a recording in which the desired user is not on the air."""

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.observation import log_gain
from hmmjoint._learning.checking.evidence import scores_by
from hmmjoint._learning.excerpt import Excerpt, excerpt_of
from hmmjoint._learning.moments import Samples, fit_pilots, is_clear, mean_power
from hmmjoint._learning.parameters import with_user
from hmmjoint._model.link import Link
from hmmjoint._model.user import User
from hmmjoint._simd.compiling import kernel

Flags = NDArray[np.bool_]
Vector = NDArray[np.float64]

_SWITCH = 15.0  # nats that a start or a stop costs
_BLOCK, _LOOKED_AT = 16, 2**14  # symbols
_GUARD = 4  # symbols kept at each end of an idle stretch, as a burst may end in a fade
_FLOOR = 0.15  # the quantile of the blocks' powers that is taken for quiet
_LEAST_CONTRAST = 2.5  # of a busy block's power to a quiet one's
_FAINTER = 0.15  # the pilots' share of the power where it is quiet, against their share elsewhere
_PILOTS_SHOW = 3.0  # a score that chance passes once in 700
_VANISHING = 1e-4  # a power, against the noise


def quiet_stretches(whole: Excerpt, like: Link) -> Flags:
    """A guess that needs no link: where the power is low, if the pilots don't show there."""
    samples = whole.samples(like)
    powers = np.square(abs(samples)).mean(axis=-1)
    present = powers[powers > 0]
    blocks = present[: len(present) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(axis=1)
    floor = np.quantile(blocks, _FLOOR) if len(blocks) else np.inf
    is_busy = blocks > _LEAST_CONTRAST * floor
    if not is_busy.any():
        return np.zeros(powers.shape, bool)
    quiet, busy = (_noise_terms(samples, blocks[part].mean()) for part in (~is_busy, is_busy))
    is_quiet = _runs(quiet - busy) & (powers > 0)
    if not 0 < is_quiet.sum() < len(present):
        return np.zeros(powers.shape, bool)
    parts = (excerpt_of(whole.seen, out, like, _LOOKED_AT, None) for out in (~is_quiet, is_quiet))
    when_quiet, when_loud = (_pilots_share(part, like) for part in parts)
    is_heard = is_clear(when_loud, min(len(present) - is_quiet.sum(), _LOOKED_AT))
    return is_quiet & (is_heard and when_quiet < _FAINTER * when_loud)


def _pilots_share(excerpt: Excerpt, like: Link) -> float:
    """Of the power."""
    samples = excerpt.samples(like)
    power = fit_pilots(samples, excerpt.aligned(like).desired).power
    return power / max(float(mean_power(samples).mean()), np.finfo(float).tiny)


def idle_stretches(whole: Excerpt, link: Link) -> Flags:
    """Where noise, or interference and noise, explain the samples far better than the link."""
    from scipy.ndimage import minimum_filter1d

    missing, samples, terms = whole.seen.missing, whole.samples(link), whole.terms(link)
    rivals = [_noise_terms(samples, link.noise_variance) - log_gain(link) * ~missing]
    if link.interferer is not None:
        rivals.append(whole.terms(with_user(link, 0, power=_VANISHING * link.noise_variance)))
    is_idle = np.any([_runs(rival - terms) for rival in rivals], axis=0)
    is_idle = minimum_filter1d(is_idle, 2 * _GUARD + 1, mode="nearest")
    return _without_pilots(is_idle, samples, link.desired) & ~missing


def _without_pilots(is_idle: Flags, samples: Samples, user: User) -> Flags:
    """Keep the runs in which the pilots don't show. The others are where the gain has dropped."""
    from scipy.ndimage import label

    known = user.known_symbols(samples.shape[1])
    (times,) = known.nonzero()
    undo = known[times].conj() * np.exp(-2j * np.pi * user.frequency_offset * times)
    pilots = samples[:, times] * undo[:, None]
    agreements = np.sign(np.vecdot(pilots[:, :-1], pilots[:, 1:])).real
    runs = label(is_idle.ravel())[0].reshape(is_idle.shape)
    scores, _ = scores_by(runs[:, times[1:]].ravel(), agreements.reshape(1, -1))
    return is_idle & ~np.isin(runs, np.flatnonzero(scores > _PILOTS_SHOW))


def _noise_terms(samples: Samples, variance: float) -> Vector:
    energy = np.square(abs(samples)).sum(axis=-1)
    return -energy / variance - (energy > 0) * samples.shape[-1] * np.log(np.pi * variance)


def _runs(log_ratios: Vector) -> Flags:
    """Frames are taken to follow each other, so that a run of idle ones is judged as a whole."""
    odds, states = log_ratios.ravel().copy(), np.empty(log_ratios.size, bool)
    _viterbi(odds, states, _SWITCH)
    return states.reshape(log_ratios.shape)


@kernel
def _viterbi(odds: np.ndarray, states: np.ndarray, switch: float) -> None:
    """The likeliest path of two states that starts and ends in 0. It overwrites the log-odds."""
    carried = -switch
    for t in range(len(odds)):
        odds[t] += carried
        carried = min(max(odds[t], -switch), switch)
    state = False
    for t in range(len(odds) - 1, -1, -1):
        state = odds[t] > (-switch if state else switch)
        states[t] = state
