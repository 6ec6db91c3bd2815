"""What a fit leaves out: a first guess at idle stretches, and a last look at impulses."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hmmjoint._engine.idle import likeliest_runs, noise_terms
from hmmjoint._engine.observation import Flags, observe_unscreened, without_front_end
from hmmjoint._engine.outliers import screen_powers, thresholds_for
from hmmjoint._learning.excerpt import Excerpt, excerpt_of
from hmmjoint._learning.moments import fit_pilots, is_clear, mean_power
from hmmjoint._model.link import Link

_BLOCK, _LOOKED_AT = 16, 2**14  # symbols
_SURPRISE = 12.0  # nats, beyond a typical sample's
_FLOOR = 0.15  # the quantile of the blocks' powers that is taken for quiet
_LEAST_CONTRAST = 2.5  # of a busy block's power to a quiet one's
_FAINTER = 0.15  # the pilots' share of the power where it is quiet, against their share elsewhere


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
    quiet, busy = (noise_terms(samples, blocks[part].mean()) for part in (~is_busy, is_busy))
    is_quiet = likeliest_runs(quiet - busy) & (powers > 0)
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


def explained(
    received: ArrayLike, link: Link, erased: Flags, is_idle: Flags, workers: int | None
) -> Flags:
    """The samples that were `erased` for standing out, but don't surprise the fitted link."""
    seen = observe_unscreened(received, link, workers)
    samples = without_front_end(seen.received, link)
    screen_powers(samples, seen.missing, thresholds_for(link), workers)
    if not (doubtful := erased & ~seen.missing).any():
        return doubtful
    seen = replace(seen, missing=seen.missing | is_idle)
    terms = Excerpt(seen, workers).terms(link)
    return doubtful & (terms > np.median(terms[~seen.missing]) - _SURPRISE)
