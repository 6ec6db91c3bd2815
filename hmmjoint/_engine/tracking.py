"""The state that stands for a link's fading, and how well a filter can know it."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._kernel.job import Dynamics, first_entries
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.fading import MAX_JAKES_ORDER
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

Array = NDArray[Any]

MAX_STATE = 12
_JAKES_ORDERS = {1: 4, 2: 3, 3: 2, 4: 2}  # by the number of users
_COARSE_ORDER = 2  # beside Gaussian symbols
_NOTICED = 0.003  # of the noise, in one symbol's prediction: it makes about 5% more errors
_ERROR_GROWTH = 3  # an autoregression's errors on Jakes fading are not white, so they add up
_FAINT = 0.01, 0.25  # of the strongest Gaussian user's power, on still and on fast fading
_LEARNING_TIME = 10  # symbols, to tell a Gaussian user's direction
_MOST_MASKING = 50  # times the noise, since the other directions stay clear
_LEAKAGE = 0.02  # of Gaussian users' power: no null is perfect, however low the noise
_LOOK_AHEAD = 4  # symbols over which two states are compared
_DOUBLINGS = 24
_BLURRING = 20  # times a filter's own covariance, at a turn
_MOST_RECOUNTED = 0.01  # of a frame's samples: what a warm start may be worth

# The least variance, against the prior's 1, that each precision can resolve.
_FLOOR = {"single": 1e-5, "double": 1e-13}
_SAFE_IN_SINGLE = 1e-4


class Approximation(NamedTuple):
    """Choices in how a link is tracked."""

    order: int | None = None  # of the autoregressions that stand for Jakes fading
    padded: bool = False  # to that order, with idle entries, so that one kernel serves every law


_USUAL = Approximation()


class Tracking(NamedTuple):
    """A link as the filters see it. Powers are relative to the link's total."""

    orders: tuple[int, ...]
    powers: tuple[float, ...]
    dynamics: Dynamics
    mixed: bool  # whether the Gaussian users are tracked as a subspace
    memory: float  # in symbols: how long the fading takes to lose a factor e of correlation

    @property
    def channels(self) -> Array:
        """The entry that is each user's channel."""
        return np.array(first_entries(self.orders))


def _has_no_phase(user: User) -> bool:
    """Gaussian symbols with no pilots hide their channel's phase, and so any frequency offset."""
    return user.constellation is GAUSSIAN and not user.pilots and not user.preamble


def tracked_users(link: Link) -> list[int]:
    """All but faint Gaussian users that no antenna is left to null, which serve better as noise."""
    phaseless = [k for k, user in enumerate(link.users) if _has_no_phase(user)]
    ranked = sorted(phaseless, key=lambda k: -link.users[k].power)
    beyond = ranked[max(link.antennas - 1, 1) :]
    faint = [k for k in beyond if _is_faint(link.users[k], link.users[ranked[0]])]
    return [k for k in range(len(link.users)) if k not in faint]


def _is_faint(user: User, strongest: User) -> bool:
    """The slower the fading, the weaker a user whose direction can still be learnt."""
    change = max(1 - float(abs(strongest.fading.autocorrelation(_LEARNING_TIME))), 0)
    return user.power <= max(_FAINT[0], _FAINT[1] * math.sqrt(change)) * strongest.power


def with_only(link: Link, users: list[int]) -> Link:
    """With the power of all other users added to the noise."""
    if len(users) == len(link.users):
        return link
    rest = sum(user.power for k, user in enumerate(link.users) if k not in users)
    kept = tuple(link.users[k] for k in users)
    return replace(link, users=kept, noise_variance=link.noise_variance + rest)


def _masking_power(link: Link) -> float:
    """The noise in which fading is seen: along a Gaussian user's channel, that user too."""
    gaussian = sum(user.power for user in link.users if user.constellation is GAUSSIAN)
    masking = max(_MOST_MASKING * link.noise_variance, _LEAKAGE * gaussian)
    return link.noise_variance + min(gaussian, masking)


def transition_of(user: User, order: int, noise: float) -> Array:
    """A for a user's fading and frequency offset, in noise that is relative to its power."""
    a = user.fading.transition(order, noise)
    offset = 0 if _has_no_phase(user) else user.frequency_offset
    return a * np.exp(2j * np.pi * offset) if offset else a


def _innovation(a: Array) -> float:
    """Of the channel, at unit power."""
    return max(1 - np.sum(abs(a[0]) ** 2), 0)


def _approximated(user: User, order: int, noise: float) -> Array:
    """Fitted in its own error too, or it would trust itself too far ahead."""
    error = _innovation(transition_of(user, order, noise / user.power))
    return transition_of(user, order, noise / user.power + _ERROR_GROWTH * error)


def _transitions(link: Link) -> list[Array]:
    """Of one order more than usual, if the usual would err by more than the noise does.

    Beside Gaussian users the usual is coarse, so user 0 alone takes one more for far less gain.
    """
    users, noise = link.users, _masking_power(link)
    has_gaussian = any(user.constellation is GAUSSIAN for user in users)
    usual = _COARSE_ORDER if has_gaussian else _JAKES_ORDERS[len(users)]
    orders = usual, min(usual + 1, MAX_JAKES_ORDER)
    coarse, fine = ([_approximated(user, n, noise) for user in users] for n in orders)
    each = zip(users, coarse, fine, strict=True)
    gains = [user.power * (_innovation(a) - _innovation(b)) for user, a, b in each]
    choices = [
        (fine, sum(gains) > noise),
        ([fine[0], *coarse[1:]], has_gaussian and gains[0] > _NOTICED * noise),
    ]
    return next((a for a, pays in choices if pays and sum(map(len, a)) <= MAX_STATE), coarse)


@functools.lru_cache(maxsize=64)
def tracking_of(link: Link, approximation: Approximation = _USUAL) -> Tracking:
    """Each user's state in turn, in one block-diagonal model.

    Only the subspace of several Gaussian users shows in the samples. They are all given their mean
    power and the law of the fastest, so that any basis of it is as good as another.
    """
    users = link.users
    n_gaussian = sum(user.constellation is GAUSSIAN for user in users)
    powers = [user.power / link.total_power for user in users]
    order, noise = approximation.order, link.noise_variance
    blocks = (
        [transition_of(u, order, noise / u.power) for u in users] if order else _transitions(link)
    )
    if order and approximation.padded:
        blocks = [np.pad(block, (0, max(order - len(block), 0))) for block in blocks]
    phaseless = [k for k, user in enumerate(users) if _has_no_phase(user)]
    mixed = 1 < len(phaseless) == n_gaussian
    if mixed:
        fastest = blocks[min(phaseless, key=lambda k: users[k].correlation)]
        power = sum(powers[k] for k in phaseless) / len(phaseless)
        for k in phaseless:
            blocks[k], powers[k] = fastest, power
    orders = tuple(map(len, blocks))
    if sum(orders) > MAX_STATE:
        raise ValueError(
            f"the users' fading needs a state of {' + '.join(map(str, orders))} entries, and the"
            f" limit is {MAX_STATE} in all: use autoregressions of lower order"
        )
    a = np.zeros((sum(orders),) * 2, complex)
    for block, end in zip(blocks, np.cumsum(orders), strict=True):
        a[end - len(block) : end, end - len(block) : end] = block
    both = np.array([a, a.conj().T])
    weights = [max(powers), *powers[1:]]  # the desired user's channel counts, however weak
    metric = np.concatenate(
        [w * _influence(block) for w, block in zip(weights, blocks, strict=True)]
    )
    dynamics = Dynamics(both, np.eye(len(a)) - both @ both[::-1], metric)
    slowest = float(abs(np.linalg.eigvals(a)).max())
    return Tracking(orders, tuple(powers), dynamics, mixed, 1 / max(1 - slowest, 1e-16))


def _influence(a: Array) -> Array:
    """The mean square of each entry's effect on the next few values of h."""
    rows = [np.linalg.matrix_power(a, lag)[0] for lag in range(_LOOK_AHEAD)]
    influence = np.mean(np.abs(rows) ** 2, axis=0)
    return influence / influence.sum()


@functools.lru_cache(maxsize=64)
def least_covariance(link: Link, approximation: Approximation = _USUAL) -> Array:
    """The steady covariance of the predicted state, if each user were alone and its symbols known.

    It solves the Riccati equation, by doubling the number of steps.
    """
    tracking = tracking_of(link, approximation)
    a, p = tracking.dynamics.transition[0], tracking.dynamics.innovation[0]
    noise = max(link.noise_variance / link.total_power, _FLOOR["double"])
    information = np.zeros(len(a))
    information[tracking.channels] = np.array(tracking.powers) / noise
    g = np.diag(information)
    for _ in range(_DOUBLINGS):
        w = np.linalg.inv(np.eye(len(a)) + p @ g)
        a, g, p = a @ w @ a, g + a.conj().T @ g @ w @ a, p + a @ w @ p @ a.conj().T
    return p


@functools.lru_cache(maxsize=64)
def turning_dynamics(link: Link, approximation: Approximation, n_symbols: int) -> Dynamics:
    """With a third way, which blurs a state until it tells little more than which lock is right.

    A filter that starts from it meets the same samples again, and so would count them twice.
    """
    tracking = tracking_of(link, approximation)
    one_sample = (
        link.noise_variance / link.total_power / np.repeat(tracking.powers, tracking.orders)
    )
    least = np.diag(one_sample / min(_MOST_RECOUNTED * n_symbols, 1))
    variances, axes = np.linalg.eigh(_BLURRING * least_covariance(link, approximation) + least)
    lost = np.clip(variances, 0, 1)
    a, q = (axes * each @ axes.conj().T for each in (np.sqrt(1 - lost), lost))
    transition, innovation, metric = tracking.dynamics
    return Dynamics(np.array([*transition, a]), np.array([*innovation, q]), metric)


@functools.lru_cache(maxsize=64)
def choose_precision(link: Link, precision: str, approximation: Approximation) -> str:
    """Single, where its rounding is far below the least variance that a filter will hold."""
    tracking, noise = tracking_of(link, approximation), link.noise_variance / link.total_power
    gained = np.diag(tracking.dynamics.innovation[0]).real
    innovation = np.add.reduceat(gained, tracking.channels).min()
    if precision == "auto":
        least = np.linalg.eigvalsh(least_covariance(link, approximation))[0]
        precision = "single" if min(least, innovation, 10 * noise) >= _SAFE_IN_SINGLE else "double"
    if max(innovation, noise) < _FLOOR[precision] or noise < _FLOOR[precision] ** 2:
        remedy = 'use precision="auto"' if precision == "single" else "raise noise_variance"
        raise ValueError(
            f"{precision} precision can't resolve a link whose fading gains a variance of"
            f" {max(innovation, 0):.2g} a symbol, with noise {-10 * math.log10(noise):.0f} dB below"
            f" the signal: {remedy}"
        )
    return precision
