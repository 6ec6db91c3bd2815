"""Learn a link from its samples and pilots, by maximum likelihood."""

import logging
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._engine.observation import (
    Flags,
    Observation,
    observe,
    observe_unscreened,
    require_reference,
)
from hmmjoint._engine.outliers import POLICIES, ScaleMismatch
from hmmjoint._learning import moments, selection
from hmmjoint._learning.checking.evidence import Mismatch
from hmmjoint._learning.checking.pilots import PilotCheck
from hmmjoint._learning.excerpt import Excerpt, excerpt_of
from hmmjoint._learning.left_out import explained, quiet_stretches
from hmmjoint._learning.parameters import FRONT_END, free_levels, held_names, is_rough
from hmmjoint._learning.search import USERS_AND_NOISE, Search
from hmmjoint._learning.uncertainty import standard_errors
from hmmjoint._model.constellation import Constellation
from hmmjoint._model.link import Link

_log = logging.getLogger("hmmjoint")

_LEAST_SAMPLES = 8
_POWER_RANGE = (1e-80, 1e80)
_SEARCHED_SYMBOLS = 3500  # enough to show any change of model that matters to a receiver
_MISLED = 0.05  # the share of a search's samples that may have been wrongly taken as idle or busy


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted link.

    Attributes
    ----------
    link : Link
        All that was learned. Any receiver takes it, with the samples as they are. It is
        `intermittent` if some of them are `idle`.
    standard_errors : dict
        Of "noise_variance", "break_probability" and each user's "power", "correlation" (at lag 1),
        "doppler", "k_db" and "frequency_offset", where the link has them. Other users' keys start
        with `interferer_`, `third_` or `fourth_`. An error is 0 for what was fixed, and infinite
        for what is `undetermined`.
    log_likelihood : float
        log p(y) of the samples that were not left out, in nats.
    missing : array of bool, (..., symbols)
        The samples that were left out: masked ones, zeros, impulses and the `idle` ones.
    idle : array of bool, (..., symbols)
        Where the desired user is not on the air.
    confirmed : bool
        Whether the check ran and saw the pilots.
    """

    link: Link
    standard_errors: dict[str, float]
    log_likelihood: float
    missing: NDArray[np.bool_]
    idle: NDArray[np.bool_]
    confirmed: bool

    @property
    def undetermined(self) -> tuple[str, ...]:
        """What the data can't tell. The link's numbers for these serve a receiver, and no more."""
        return tuple(name for name, error in self.standard_errors.items() if error == math.inf)


def fit_link(
    received: ArrayLike,
    like: Link,
    *,
    fixed: Collection[str] = (),
    check: bool = True,
    outliers: str = "erase",
    max_symbols: int | None = 50_000,
    workers: int | None = None,
) -> Fit:
    """Learn the interference, each user's fading and power, the noise and the front end.

    Parameters
    ----------
    received : array_like of complex, (..., symbols, antennas)
        At any scale. It may be masked.
    like : Link
        Gives the antennas, the pilots and the desired user's constellation. The rest of it is the
        first candidate.
    fixed : collection of str
        What to take from `like` rather than fit: a key of `Fit.standard_errors`, "snr_db",
        "sir_db", "dc_offset", "antenna_gains", or "interference" for the number of interferers
        and their constellations. "fading" and "frequency_offset" hold every user's, unless they
        start with `desired_`, `interferer_` and so on. "correlation", "doppler" and "k_db" mean
        "fading".
    check : bool
        Raise ValueError if the data contradicts the pilots or the constellation, or if the fitted
        link fails on held-out pilots.
    outliers : {"erase", "keep"}
        Whether to leave out impulses, zeros and idle stretches.
    max_symbols : int or None
        Beyond this many, the fit and its errors come from an evenly spread excerpt. Beside 8-PSK,
        QAM or two interferers it has about 3,500, as the filter's bias outweighs chance.
    workers : int, optional
        Threads; by default one per core.

    Examples
    --------
    >>> import hmmjoint as hj
    >>> link = hj.Link.from_db(snr_db=10, sir_db=3, correlation=0.98, antennas=2)
    >>> fit = hj.fit_link(1e-3 * hj.simulate(link, 100, 200, rng=1).received, like=link)
    >>> round(fit.link.desired.correlation, 2), round(fit.link.snr_db)
    (0.98, 10)
    """
    _checks.instance("like", like, Link)
    _checks.one_of("outliers", outliers, POLICIES)
    _checks.one_of("check", check, (True, False))
    if max_symbols is not None:
        _checks.whole_number("max_symbols", max_symbols, _LEAST_SAMPLES)
    held = held_names(fixed, like)
    seen = _screened(received, like, outliers, workers)
    whole, rough = Excerpt(seen, workers), moments.with_front_end(like, seen, held)
    if not free_levels(like, held) and _is_of_another_scale(seen, rough, workers):
        # Any other term would only make up for that. A receiver will refuse the link.
        held |= held_names(["frequency_offset", "break_probability", *FRONT_END], like)
        check = False
    else:
        like = rough
    is_idle = quiet_stretches(whole, like) & (outliers == "erase")
    pilots = None
    if check and like.desired.known_symbols(seen.n_symbols).any():
        _log.info("checking the pilots")
        pilots = PilotCheck(whole.samples(like) * ~is_idle[..., None], like)
    searched = min(_SEARCHED_SYMBOLS, max_symbols or _SEARCHED_SYMBOLS)

    def begin_without(left_out: Flags) -> Search:
        return selection.begin(excerpt_of(seen, left_out, like, searched, workers), like, held)

    if outliers == "erase":
        search, is_idle = _search_where_busy(begin_without, whole, is_idle)
    else:
        selection.extend(search := begin_without(is_idle))
    rival = selection.likelier_constellation(search) if check else None
    most = searched if is_rough(search.link) else max_symbols
    selection.finish(search, excerpt_of(seen, is_idle, like, most, workers))
    confirmed = _verdict(search, pilots, rival)
    missing = seen.missing | is_idle
    missing &= ~explained(received, search.link, seen.missing, is_idle, workers)
    terms = Excerpt(replace(seen, missing=missing), workers).terms(search.link)
    missing, is_idle = seen.unflattened(missing), seen.unflattened(is_idle)
    link = replace(search.link, intermittent=bool(is_idle.any()))
    return Fit(link, standard_errors(search), float(terms.sum()), missing, is_idle, confirmed)


def _is_of_another_scale(seen: Observation, link: Link, workers: int | None) -> bool:
    try:
        observe(seen.heard(), link, "erase", workers)
    except ScaleMismatch:
        return True
    return False


def _search_where_busy(
    begin_without: Callable[[Flags], Search], whole: Excerpt, guess: Flags
) -> tuple[Search, Flags]:
    """The chosen model and the idle symbols. Each needs the other, so start from a `guess`."""

    def corrected(search: Search, left_out: Flags) -> tuple[Search, Flags]:
        is_idle = _idle(whole, search.link, left_out)
        n_busy = whole.size - np.count_nonzero(is_idle)
        if np.count_nonzero(left_out != is_idle) > _MISLED * n_busy:
            misled, search = search, begin_without(is_idle)
            search.consider([misled.link], USERS_AND_NOISE)
        return search, is_idle

    search, is_idle = corrected(begin_without(guess), guess)
    n_users = len(search.link.users)
    selection.extend(search)
    if len(search.link.users) == n_users:
        return search, is_idle
    return corrected(search, is_idle)  # a further user shows the idle stretches more clearly


def _idle(whole: Excerpt, link: Link, guess: Flags) -> Flags:
    """If all of it seems idle the link is wrong, which is for the check to say."""
    _log.info("looking for idle stretches")
    found = whole.idle(link)
    return guess if whole.size - np.count_nonzero(found) < _LEAST_SAMPLES else found


def _verdict(search: Search, pilots: PilotCheck | None, rival: Constellation | None) -> bool:
    """Raise the most basic mismatch, or return whether the pilots were seen."""
    tests, confirmed = [], False
    if pilots is not None:
        tests = pilots.held_out(search.excerpt, search.link)
        confirmed = pilots.confirm(tests, search.excerpt.aligned(search.link), _is_known(search))
    if rival is not None:
        raise Mismatch(
            f"the constellation doesn't fit the recording: its data symbols look like {rival.name},"
            f" not {search.like.desired.constellation.name or 'the points given'}"
        )
    for test in tests:
        test.require_honest_llrs()
    return confirmed


def _screened(received: ArrayLike, like: Link, outliers: str, workers: int | None) -> Observation:
    """The samples, with impulses and zeros marked as missing, if there is enough in them to fit."""
    seen = observe_unscreened(received, like, workers, outliers)
    require_reference(seen, like)
    samples = seen.heard()
    if (count := np.count_nonzero(samples.any(axis=-1))) < _LEAST_SAMPLES:
        raise ValueError(
            f"received has too few samples to fit a link: {count} are neither zero nor masked"
        )
    if len(dead := np.flatnonzero(~samples.any(axis=(0, 1)))):
        raise ValueError(f"antenna {dead[0]} of received holds only zeros: leave it out")
    with np.errstate(over="ignore"):
        power = float(moments.mean_power(samples).mean())
    _checks.real_number("the power of received", power, *_POWER_RANGE)
    return seen


def _is_known(search: Search) -> bool:
    """Whether the caller has vouched for the ratios of the powers, and for the fading."""
    n_levels = len(search.like.users) + 1
    is_rigid = all(len(group) == n_levels for group in free_levels(search.like, search.held))
    return is_rigid and not search.is_free(0, "fading")
