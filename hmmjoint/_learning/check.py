"""Whether a link, as it stands, would give a recording's bits."""

import numpy as np
from numpy.typing import ArrayLike

from hmmjoint._engine.observation import observe_unscreened
from hmmjoint._learning.candidates import rescaled
from hmmjoint._learning.checking.evidence import Mismatch, error_probabilities, is_plainly_more
from hmmjoint._learning.excerpt import excerpt_of
from hmmjoint._learning.fit import fit_link
from hmmjoint._learning.moments import mean_power
from hmmjoint._model.link import Link

_COMPARED_SYMBOLS = 2**14
_UNAWARE = 1.5  # times the errors that the link's own LLRs predict


def check(received: ArrayLike, link: Link, *, workers: int | None = None) -> None:
    """Raise ValueError, naming the cause, if the link plainly doesn't fit the recording.

    It runs the tests of `fit_link` and of the `detect` command: on the pilots, the constellation
    and held-out pilots. Then it compares the link's decisions with the fitted link's. The
    recording's scale is not judged, since a receiver does that.

    Parameters
    ----------
    received : array_like of complex, (..., symbols, antennas)
    link : Link
    workers : int, optional
        Threads; by default one per core.
    """
    fit = fit_link(received, link, max_symbols=_COMPARED_SYMBOLS, workers=workers)
    seen = observe_unscreened(received, link, workers)
    excerpt = excerpt_of(
        seen, fit.missing.reshape(seen.missing.shape), link, _COMPARED_SYMBOLS, workers
    )
    link = rescaled(link, float(mean_power(excerpt.samples(link)).mean()))
    given, fitted = (excerpt.smoothed(excerpt.aligned(each)).llr for each in (link, fit.link))
    differ, bits = int(np.sum((given < 0) != (fitted < 0))), int(np.count_nonzero(given))
    own, least = (error_probabilities(llr[llr != 0]).sum() for llr in (given, fitted))
    if is_plainly_more(differ, least, bits) and differ > _UNAWARE * own:
        raise Mismatch(
            f"the link doesn't fit the recording: {differ / bits:.0%} of its"
            f" bits differ from those of the link that fit_link finds, which has"
            f" {_differences(link, fit.link)}"
        )


def _differences(given: Link, fitted: Link) -> str:
    offsets = given.desired.frequency_offset, fitted.desired.frequency_offset
    differences = {
        "a DC offset": fitted.dc_offset and not given.dc_offset,
        "unequal antenna gains": fitted.antenna_gains and not given.antenna_gains,
        f"a frequency offset of {offsets[1]:+.3g} cycles per symbol": offsets[1] and not offsets[0],
        "breaks": fitted.break_probability and not given.break_probability,
        "other interference": _interference(given) != _interference(fitted),
    }
    found = [text for text, differs in differences.items() if differs]
    return (
        ", ".join(found)
        or f"the fading {fitted.desired.fading} and an SNR of {fitted.snr_db:.0f} dB"
    )


def _interference(link: Link) -> list[object]:
    return [user.constellation for user in link.users[1:]]
