"""Ways for a recording to contradict its link's pilots. Each test returns the cause, or None."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._learning.checking.evidence import (
    FALSE_REFUSAL,
    Times,
    View,
    Views,
    score,
    scores_by,
    threshold,
)

_LONGEST_PERIOD_SOUGHT, _MOST_STARTS_NAMED = 64, 4
_LEAST_SHARE = 0.4  # of the pilots' mean product, for each known symbol
_LIKE_A_PILOT = 0.7  # of the same mean; biased or padded data stays below it
_FARTHEST_SHIFT, _PAIRS_IN_STRETCH = 32, 48
_FALSE_ECHO = 1e-3  # the chance that pilots which have moved pass for an echo
_SHARES_SHIFTED, _SCORES_SHIFTED = (0.003, 0.03, 0.3), (2.0, 4.0)


def other_pilots(candidates: Views, presence: float) -> str | None:
    """Look for plain periodic pilots far clearer than the link's, which score `presence`."""
    times = candidates.for_noise.schedule.times
    periods = range(1, min(_LONGEST_PERIOD_SOUGHT + 1, len(times)))
    least = max(threshold(len(candidates) * sum(periods)), 2 * presence)
    for period in periods:
        for view in candidates:
            products = view.products(slice(None, -period), slice(period, None)).real.sum(axis=-1)
            scores, _ = scores_by(times[:-period] % period, products)
            if scores.max() > least:
                starts = (scores > max(scores.max() / 2, threshold(period))).nonzero()[0]
                return (
                    f"what repeats has period {period} and starts at symbol"
                    f" {' and '.join(map(str, starts[:_MOST_STARTS_NAMED]))}."
                    " Check --pilot-period, --offset and --antennas"
                )
    return None


def absent_symbols(view: View, preamble_length: int) -> str | None:
    """Each known symbol, and the preamble as a whole, must do a share of what the others do."""
    first, second = view.schedule.pairs
    products, gaps = view.pilot_products.real, second - first
    energy = abs(view.schedule.known[first] * view.schedule.known[second])
    share = np.where(gaps <= np.median(gaps), _LEAST_SHARE * energy / energy.mean(), 0)
    shortfall, place = share * products.mean() - products, view.schedule.place[second]
    scores, _ = scores_by(place, shortfall)
    if score(shortfall[:, place < preamble_length].sum(axis=1)) > threshold():
        return "the preamble is not what the link says. Check it, and --offset"
    if scores.max() > threshold(len(scores)):
        return f"symbol {scores.argmax()} is not what the link says. Check it, and --offset"
    return None


def pilots_among_data(view: View) -> str | None:
    """No data symbol may follow the pilots on each side of it as a pilot would."""
    known, is_data = view.schedule.known, view.schedule.is_data
    (pilots,) = known.nonzero()
    data = pilots[0] + is_data[pilots[0] : pilots[-1]].nonzero()[0]
    after = np.searchsorted(pilots, data)
    products = [
        view.products(side, data).sum(axis=-1) * np.sign(known[side] / known[pilots[0]])
        for side in (pilots[after - 1], pilots[after])
    ]
    scores, means = scores_by(view.schedule.place[data], np.mean(products, axis=0).real)
    is_strong = abs(means) > _LIKE_A_PILOT * view.pilot_products.real.mean()
    (places,) = (is_strong & (abs(scores) > threshold(len(scores)))).nonzero()
    if len(places):
        return (
            f"symbol {places[0]} should be data, but repeats like a pilot. Check --pilot-period and"
            " --antennas, and look for constant data or a tone. --carrier-offset turns a DC offset"
            " into a tone, so leave it out"
        )
    return None


def shifted_parts(view: View) -> str | None:
    """No stretch of the recording, and no antenna, may have its pilots elsewhere."""
    reach = min(view.schedule.cycle // 2, _FARTHEST_SHIFT)
    first, second = view.schedule.pairs
    inside = (first >= reach) & (second < len(view.schedule.times) - reach)
    first, second = first[inside], second[inside]
    if not len(first) or not reach:
        return None
    shifts = sorted(range(-reach, reach + 1), key=abs)
    products = np.array([view.aligned(first, second, shift).real for shift in shifts])
    weights = [_without_sidelobes(view, first, second, shift) for shift in shifts[1:]]
    products = products[_are_not_echoes(products, weights)]
    if len(products) == 1:
        return None
    length = min(len(first), _PAIRS_IN_STRETCH)
    padded = np.pad(products.sum(axis=-1), ((0, 0), (0, 0), (0, -len(first) % length)))
    if _is_shifted(padded.reshape(len(products), -1, length)):
        return (
            "in parts of it they lie elsewhere. Check --frame-length and --offset, look for dropped"
            " samples and echoes, and give the interferer's pilots in the link if it has some"
        )
    if _is_shifted(np.moveaxis(products, -1, 1).reshape(len(products), products.shape[-1], -1)):
        return "on some antennas they lie elsewhere. Check --antennas"
    return None


def _without_sidelobes(view: View, first: Times, second: Times, shift: int) -> NDArray[Any]:
    """Weights on the pairs, under which a block of pilots is unlike itself at this shift."""
    clean = View(view.schedule.known[None, :, None], view.schedule)
    lobes = np.hstack([np.sign(clean.aligned(first, second, s)[0]).real for s in (shift, -shift)])
    return 1 - lobes @ np.linalg.lstsq(lobes, np.ones(len(lobes)))[0]


def _are_not_echoes(products: NDArray[Any], weights: list[NDArray[Any]]) -> list[bool]:
    """An echo's pilots show together with those at shift 0. Pilots that have moved never do."""
    own, *shifted = products
    scores = (score(own * each * w[:, None]) for each, w in zip(shifted, weights, strict=True))
    return [True, *(each < threshold(1, _FALSE_ECHO) for each in scores)]


def _is_shifted(products: NDArray[Any]) -> bool:
    """Whether some parts of `products[shift, part, pair]` show pilots at a shift and not at 0.

    exp(m score - m^2 / 2) is a likelihood ratio of mean at most 1 under random signs. So is its
    mixture with 1, for a part that may be sound, and the product over parts: Markov's inequality
    bounds the false refusals. Constant data looks like pilots at every shift, 0 too, and passes.
    """
    sums = products.sum(axis=-1)
    scores = sums / (np.linalg.norm(products, axis=-1) + np.finfo(float).tiny)
    rival = np.where(sums[1:] > 2 * sums[0], scores[1:], -np.inf)
    log_ratios = [
        np.logaddexp(np.log1p(-share), np.log(share) + m * rival - m * m / 2).sum(axis=-1)
        for share in _SHARES_SHIFTED
        for m in _SCORES_SHIFTED
    ]
    return bool(np.max(log_ratios) > np.log(np.size(log_ratios) / FALSE_REFUSAL))
