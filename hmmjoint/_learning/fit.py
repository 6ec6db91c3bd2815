"""Learn a link from its samples and pilots, by maximum likelihood."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._engine import runner
from hmmjoint._engine.budget import automatic
from hmmjoint._engine.observation import Observation, observe_unscreened, require_reference
from hmmjoint._engine.outliers import POLICIES, screen_powers, thresholds_for
from hmmjoint._learning import maximum_likelihood
from hmmjoint._model.link import Link

Vector = NDArray[np.float64]

QUANTITIES = ("correlation", "power", "interferer_power", "noise_variance")
_RATIOS = {"sir_db": "interferer_power", "snr_db": "noise_variance"}
_START = np.array([0.05, 0.5, 0.4, 0.1])  # of theta = (1 - a, P, P', N0), at unit total power
_LEAST, _GREATEST = 1e-9, 100  # of each, likewise
_DEMANDING = np.array([0.02, 1, 0.5, 0.01])  # the theta that sets the number of components
_LEAST_SAMPLES = 8
_POWER_RANGE = (1e-80, 1e80)
_PIECE = 4096  # symbols


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted link.

    Attributes
    ----------
    link : Link
    standard_errors : dict
        Of "correlation", "power", "interferer_power" (if there is an interferer) and
        "noise_variance", from the Fisher information; 0 if fixed.
    log_likelihood : float
        log p(y) of all frames, in nats.
    missing : array of bool, (..., symbols)
        The samples that were left out.
    """

    link: Link
    standard_errors: dict[str, float]
    log_likelihood: float
    missing: NDArray[np.bool_]


def fit_link(
    received: ArrayLike,
    like: Link,
    *,
    fixed: Collection[str] = (),
    outliers: str = "erase",
    max_symbols: int | None = 200_000,
    workers: int | None = None,
) -> Fit:
    """Fit the correlation (one for both users), the powers and the noise variance.

    Parameters
    ----------
    received : array_like of complex, (..., symbols, antennas)
        At any scale. It may be masked.
    like : Link
        Gives the pilots, the constellations, the antennas and whether there is an interferer.
    fixed : collection of str
        What to take from `like` rather than fit: any key of `Fit.standard_errors`, "snr_db" or
        "sir_db".
    outliers : {"erase", "keep"}
        Whether to leave out impulses and zeros. They are found once, from the signal's own power.
    max_symbols : int or None
        Beyond this many, the fit and its errors come from an evenly spread excerpt.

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
    if max_symbols is not None:
        _checks.whole_number("max_symbols", max_symbols, _LEAST_SAMPLES)
    fixed = {fixed} if isinstance(fixed, str) else set(fixed or ())
    _checks.known_keys("fixed", fixed, (*QUANTITIES, *_RATIOS))
    seen = observe_unscreened(received, like, workers)
    require_reference(seen, like)
    power = _mask_and_measure(seen, like, outliers, workers)
    excerpt, excerpt_like = _excerpt(seen, like, max_symbols)
    unit = np.array([1, power, power, power])
    start, groups = _free_groups(like, fixed, _START * unit)
    lead = groups.argmax(axis=1)
    limits = np.array([np.full(len(lead), _LEAST), np.where(lead, _GREATEST, 1)])
    bounds = np.log(limits * unit[lead] / start[lead])
    # One budget for every trial link, or the likelihood would jump between them.
    budget = automatic(_link(like, _DEMANDING, ()))
    recipe = runner.Recipe(budget=budget)
    by_symbol = replace(recipe, wanted=frozenset({"log_likelihood_terms"}))

    def theta(x: Vector) -> Vector:
        return start * np.exp(x @ groups)

    def terms(x: Vector) -> Vector:
        trial = _link(excerpt_like, theta(x), fixed)
        return runner.run(excerpt, trial, by_symbol, workers)["log_likelihood_terms"].ravel()

    def restraint(x: Vector) -> float:
        """At high SNR only P (1 - a) is plain, and a search can wander far along that ridge."""
        return (
            excerpt.missing.size * math.log(_link(like, theta(x), fixed).total_power / power) ** 2
        )

    best, errors = maximum_likelihood.search(terms, restraint, bounds)
    link = _link(like, theta(best), fixed)
    absolute = theta(best) * np.where(groups.T, errors, 0).sum(axis=1)
    named = dict(zip(QUANTITIES, absolute.tolist(), strict=True))
    if like.interferer is None:
        del named["interferer_power"]
    log_likelihood = float(runner.run(seen, link, recipe, workers)["log_likelihood"].sum())
    return Fit(link, named, log_likelihood, seen.unflattened(seen.missing))


def _link(like: Link, theta: Vector, fixed: Collection[str]) -> Link:
    decay, power, interferer_power, noise = theta.tolist()
    shared: Any = {} if "correlation" in fixed else {"correlation": max(1 - decay, 0.0)}
    pairs = zip(like.users, (power, interferer_power), strict=False)
    users = tuple(replace(user, power=level, **shared) for user, level in pairs)
    return replace(like, users=users, noise_variance=noise)


def _mask_and_measure(seen: Observation, like: Link, outliers: str, workers: int | None) -> float:
    """Mark the outliers in `seen`, and return the mean power per antenna of what is left."""
    from scipy.special import gammaincinv

    with np.errstate(over="ignore", invalid="ignore"):
        powers = np.square(abs(seen.received), dtype=float).sum(axis=-1)
    heard = ~seen.missing & (powers > 0)
    busy = heard.copy()
    for user in like.users:  # silence would pull the typical power down
        busy[:, np.flatnonzero(np.array(user.preamble[: seen.n_symbols]) == 0)] = False
    powers = powers[busy if np.count_nonzero(busy) >= _LEAST_SAMPLES else heard]
    if len(powers) < _LEAST_SAMPLES:
        raise ValueError(
            f"received has too few samples to fit a link: {len(powers)} are neither zero nor masked"
        )
    typical = np.median(powers) / gammaincinv(like.antennas, 0.5)  # impulses don't move a median
    _checks.real_number("the power of received", float(typical), *_POWER_RANGE)
    if outliers == "erase":
        share = typical / len(like.users)
        limits = thresholds_for(_link(like, np.array([1, share, share, _LEAST * typical]), ()))
        screen_powers(seen.received, seen.missing, limits, workers)
        powers = powers[powers <= limits.suspect]
    return float(powers.mean()) / like.antennas


def _excerpt(seen: Observation, like: Link, max_symbols: int | None) -> tuple[Observation, Link]:
    """Evenly spread frames. Long ones are first cut into pieces, which lose the preamble."""
    received, missing = seen.received, seen.missing
    if max_symbols is None or missing.size <= max_symbols:
        return seen, like
    length = -(-_PIECE // like.period) * like.period
    skip = -(-max(len(user.preamble) for user in like.users) // like.period) * like.period
    pieces = (seen.n_symbols - skip) // length
    if pieces > 1 and any(like.desired.pilots):
        stretch = slice(skip, skip + pieces * length)
        received = received[:, stretch].reshape(-1, length, like.antennas)
        missing = missing[:, stretch].reshape(-1, length)
        like = replace(like, users=tuple(user.starting_at(skip) for user in like.users))
    useful = np.flatnonzero(~missing.all(axis=1))
    count = min(len(useful), max(1, max_symbols // missing.shape[1]))
    pool = Observation(received, missing, seen.priors, missing.shape[:1])
    return pool.only(useful[np.arange(count) * len(useful) // count]), like


def _free_groups(like: Link, fixed: set[str], guess: Vector) -> tuple[Vector, NDArray[np.bool_]]:
    """Where theta starts, and which of its entries each free factor scales."""
    given = np.array([1, like.desired.power, like.users[-1].power, like.noise_variance])
    tied = {"power", *(name for ratio, name in _RATIOS.items() if ratio in fixed)}
    absent = set() if like.interferer else {"interferer_power"}
    start, groups = guess.copy(), []
    for names in [tied, *({name} for name in QUANTITIES if name not in tied)]:
        members = np.isin(QUANTITIES, list(names - absent))
        if (names - absent) & fixed:
            start[members] = given[members]
        elif members.any():
            start[members] = given[members] * (guess[members].sum() / given[members].sum())
            groups.append(members)
    return start, np.array(groups, bool).reshape(-1, len(QUANTITIES))
