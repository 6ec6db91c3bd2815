"""Signs of pilots in a recording, found without knowing the link's powers or correlation.

Two pilots close in time see nearly the same channel, so y[s]^H y[t] / (p[s]* p[t]) is positive on
average. If either symbol is really data, the product's sign is a fair coin whatever the fading,
interference and noise. The sum of such products over their root sum of squares, the *score*, then
passes c with probability under exp(-c^2 / 2) (Hoeffding), and is close to standard normal.

That still holds after any weighting that is blind to each sample's sign. Whitening by a local
covariance is one: it holds down impulses and most of a strong interferer.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.observation import Samples
from hmmjoint._model.link import Link

MOST_SAMPLES = 2**18
"""A longer recording is judged on evenly spaced stretches of it."""

FALSE_REFUSAL = 1e-4
"""The chance that one test refuses a sound recording."""

_WINDOW = 16  # symbols that share a covariance
_LIGHT_LOADING, _HEAVY_LOADING = 0.03, 10.0
_FARTHEST_PARTNER = 16
_CLEAR_TURN = 4.5  # the size of a complex score that chance passes about once in 100,000
_OVERCONFIDENT, _PLAIN_SHARE, _PLAIN_COUNT = 3, 0.02, 10
_STRETCH_SYMBOLS, _STRETCH_CYCLES = 1024, 16

Times = NDArray[np.intp]


class Mismatch(ValueError):
    """The recording contradicts its link."""


@dataclass(frozen=True)
class Schedule:
    """What the link says of the symbols that are looked at."""

    times: Times  # in the recording's frames
    known: Samples
    is_data: NDArray[np.bool_]
    place: Times  # in the preamble and one cycle of pilots
    cycle: int
    pairs: tuple[Times, Times]  # known symbols to compare


@dataclass(frozen=True)
class View:
    """Weighted samples, (frames, symbols, antennas)."""

    samples: Samples
    schedule: Schedule

    @cached_property
    def pilot_products(self) -> Samples:
        """(frames, pairs)"""
        return self.aligned(*self.schedule.pairs).sum(axis=-1)

    def products(self, first: Times | slice, second: Times | slice) -> Samples:
        return self.samples[:, first].conj() * self.samples[:, second]

    def aligned(self, first: Times, second: Times, shift: int = 0) -> Samples:
        """Products with the known symbols undone, were those sent `shift` symbols later."""
        undo = _turn(self.schedule.known, first, second).conj()
        return self.products(first + shift, second + shift) * undo[:, None]


class Views(NamedTuple):
    """One recording, weighted for what may hide its pilots."""

    for_noise: View
    for_interferer: View
    for_real_interferer: View  # such as BPSK; this one bends phases


def views(received: Samples, link: Link) -> Views:
    """Of `received[frame, symbol, antenna]`, less any frequency offset that the pilots show."""
    n_symbols, user = received.shape[1], link.desired
    cycle, start = max(len(user.pilots), 1), len(user.preamble)
    frames, times = _excerpt(received.shape, cycle)
    known = user.known_symbols(n_symbols)[times]
    others = [other.known_symbols(n_symbols)[times] for other in link.users[1:]]
    place = np.where(times < start, times, start + (times - start) % cycle)
    is_data = user.data_mask(n_symbols)[times]
    schedule = Schedule(times, known, is_data, place, cycle, _pairs(known, others))
    y = received[frames[:, None], times]
    y = y / (abs(y).max() or 1)
    y = y * np.exp(-1j * _steady_turn(View(_whiten(y, _HEAVY_LOADING), schedule)) * times)[:, None]
    weighted = (
        _whiten(y, _HEAVY_LOADING),
        _whiten(y, _LIGHT_LOADING),
        _whiten(y.view(np.float64), _LIGHT_LOADING).view(np.complex128),
    )
    # An interferer's pilots would pass for stray ones.
    is_ours = (known != 0) | ~np.any(others, axis=0)
    return Views(*(View(samples * is_ours[:, None], schedule) for samples in weighted))


def _steady_turn(view: View) -> float:
    """In radians a symbol, from the pilots that are the commonest distance apart; 0 if unclear."""
    first, second = view.schedule.pairs
    gap = int(np.bincount(second - first, minlength=1).argmax())
    total = score(view.pilot_products[:, second - first == gap])
    return float(np.angle(total)) / gap if abs(total) > _CLEAR_TURN else 0.0


def clearest(candidates: Iterable[View]) -> View:
    return max(candidates, key=lambda view: abs(score(view.pilot_products)))


def score(terms: NDArray[Any]) -> Any:
    """The sum in units of its standard deviation under random signs."""
    return terms.sum() / (np.linalg.norm(terms) or 1)


def threshold(tests: int = 1, chance: float = FALSE_REFUSAL) -> float:
    """The score that random signs pass, in any of so many tests, with at most this chance."""
    return -NormalDist().inv_cdf(chance / max(tests, 1))


def error_probabilities(llr: NDArray[np.float64]) -> NDArray[np.float64]:
    """That each hard decision is wrong, if the LLRs are true."""
    from scipy.special import expit

    return expit(-abs(llr))


def is_plainly_more(errors: float, expected: float, bits: int) -> bool:
    """Errors come in bursts, and no model of a real channel is exact: so the margin is wide."""
    return errors > _OVERCONFIDENT * expected + _PLAIN_SHARE * bits + _PLAIN_COUNT


def scores_by(label: Times, terms: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The score and the mean of the real `terms[frame, i]` that share a `label[i]`."""
    total, energy = (np.bincount(label, part.sum(axis=0)) for part in (terms, terms**2))
    count = np.bincount(label) * len(terms)
    return total / np.sqrt(np.where(energy > 0, energy, 1)), total / np.maximum(count, 1)


def _turn(symbols: Samples, first: Times, second: Times) -> Samples:
    return np.sign(symbols[first].conj() * symbols[second])


def _pairs(known: Samples, others: list[Samples]) -> tuple[Times, Times]:
    """Each known symbol with the next whose product the other users' known symbols don't bend."""
    (pilots,) = known.nonzero()
    partner = np.zeros_like(pilots)
    for step in range(_FARTHEST_PARTNER, 0, -1):
        first, second = pilots[:-step], pilots[step:]
        agrees = np.ones(len(first), bool)
        for theirs in (_turn(other, first, second) for other in others):
            agrees &= (theirs == 0) | np.isclose(theirs, _turn(known, first, second))
        partner[:-step][agrees] = second[agrees]
    return pilots[partner > 0], partner[partner > 0]


def _excerpt(shape: tuple[int, ...], cycle: int) -> tuple[Times, Times]:
    n_frames, n_symbols, antennas = shape
    budget = MOST_SAMPLES // antennas
    if n_symbols <= budget:
        return evenly_spread(n_frames, budget // n_symbols), np.arange(n_symbols)
    stretch = min(max(_STRETCH_SYMBOLS, _STRETCH_CYCLES * cycle), budget)
    frames = evenly_spread(n_frames, max(int((budget / stretch) ** 0.5), 1))
    starts = stretch * evenly_spread(n_symbols // stretch, budget // stretch // len(frames))
    return frames, (starts[:, None] + np.arange(stretch)).ravel()


def evenly_spread(n: int, most: int) -> Times:
    """Up to so many of the indices below n."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)


def _whiten(y: NDArray[Any], loading: float) -> NDArray[Any]:
    """Each window times R^(-1/2), with `loading` times the mean eigenvalue added to its R."""
    n_frames, n_symbols, size = y.shape
    padded = np.pad(y, ((0, 0), (0, -n_symbols % _WINDOW), (0, 0)))
    windows = padded.reshape(-1, _WINDOW, size)
    powers, axes = np.linalg.eigh(windows.conj().mT @ windows)
    powers += loading * powers.mean(axis=-1, keepdims=True) + np.finfo(float).tiny
    white = (windows @ axes / np.sqrt(powers)[:, None]) @ axes.conj().mT
    return white.reshape(n_frames, -1, size)[:, :n_symbols]
