"""The numbers of a link that a fit may move, their names, and those that the caller holds."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hmmjoint import _checks
from hmmjoint._model import autoregression
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.fading import Autoregressive, Fading, GaussMarkov, Jakes, Rician, scatter_of
from hmmjoint._model.link import MAX_BREAK_PROBABILITY, Link
from hmmjoint._model.link_table import FURTHER_NAMES
from hmmjoint._model.user import User

USERS = ("desired", "interferer", *FURTHER_NAMES)
FRONT_END = ("dc_offset", "antenna_gains")
_OF_THE_LAW = ("fading", "correlation", "doppler", "k_db")
_OF_A_USER = ("power", "sir_db", "constellation", "frequency_offset", *_OF_THE_LAW)
_OF_THE_LINK = ("noise_variance", "snr_db", "interference", "break_probability", *FRONT_END)
_NAMES = (*_OF_THE_LINK, *_OF_A_USER, *(f"{user}_{key}" for user in USERS for key in _OF_A_USER))
_ONE_USERS = {"power": "desired_power", "sir_db": "interferer_sir_db"}

_FAINTEST = 1e-9  # of a power, against the link's total
_HIDDEN = 0.01  # of a power, against what first-order fading adds at each symbol
_NARROW, _WIDE = 0.06, 0.4  # the latter for what changes the likelihood little
_PAST_ROUGHNESS = 0.25
_MANY_POINTS = 8
_DECAYS, _DOPPLERS, _K_DBS = (1e-9, 1.0), (1e-6, 0.25), (-20.0, 60.0)
_GREATEST_REFLECTION = 1 - 1e-8


class Parameter(NamedTuple):
    """A direction in which to move a link. A distance of 1 changes a variance about e-fold."""

    owner: str  # one of USERS for its power and fading, or else the name that holds it
    move: Callable[[Link, float], Link]
    difference: float = _NARROW  # the distance that stands for a derivative
    is_level: bool = False


class Limits(NamedTuple):
    """On the levels that a fit may move to."""

    least_noise: float = 0.0
    most_power: float = math.inf


_UNLIMITED = Limits()


def held_names(fixed: Collection[str], like: Link) -> frozenset[str]:
    """Spell out `fixed`: each name is the link's or one user's, and "fading" stands for a law.

    A link whose levels and laws are all held has its interference held too.
    """
    fixed = [fixed] if isinstance(fixed, str) else list(fixed or ())
    _checks.known_keys("fixed", fixed, _NAMES)
    held = {_ONE_USERS.get(name, name) for name in fixed}
    present, absent = USERS[: len(like.users)], USERS[len(like.users) :]
    if absent and {f"{absent[0]}_power", f"{absent[0]}_sir_db"} & held:
        held.add("interference")
    spelled = held & set(_OF_THE_LINK)
    for name, user in zip(present, like.users, strict=True):
        keys = {key for key in _OF_A_USER if key in held or f"{name}_{key}" in held}
        if "interference" in held or any(user.pilots + user.preamble):
            keys.add("constellation")
        spelled |= {f"{name}_{'fading' if key in _OF_THE_LAW else key}" for key in keys}
    if not free_levels(like, frozenset(spelled)) and all(f"{n}_fading" in spelled for n in present):
        spelled |= {"interference", *(f"{name}_constellation" for name in present)}
    return frozenset(spelled)


def with_user(link: Link, k: int, **changes: Any) -> Link:
    users = list(link.users)
    users[k] = replace(users[k], **changes)
    return replace(link, users=tuple(users))


def is_rough(link: Link) -> bool:
    """Whether there is so much interference to follow that a small filter's likelihood is rough."""
    sizes = [len(user.constellation.points) for user in link.users[1:]]
    return len(sizes) > 1 or sum(sizes) >= _MANY_POINTS


def is_lossy(link: Link) -> bool:
    """Whether a small filter loses enough likelihood to bias a fit, above all its powers."""
    return is_rough(link) or any(user.constellation is GAUSSIAN for user in link.users)


def doppler_spread(user: User) -> float:
    """The width of its spectrum, in cycles per symbol, as its lag-1 correlation shows it."""
    return math.sqrt(max(1 - user.correlation**2, 0)) / (2 * math.pi)


def levels(link: Link) -> dict[str, float]:
    """The powers and the noise variance, by their owners."""
    powers = {name: user.power for name, user in zip(USERS, link.users, strict=False)}
    return powers | {"noise_variance": link.noise_variance}


def with_levels(link: Link, new: dict[str, float]) -> Link:
    users = (
        replace(u, power=new[n]) if n in new else u for n, u in zip(USERS, link.users, strict=False)
    )
    return replace(
        link, users=tuple(users), noise_variance=new.get("noise_variance", link.noise_variance)
    )


def free_levels(link: Link, held: frozenset[str]) -> list[list[str]]:
    """The groups of levels that can be scaled: a held ratio ties a level to the desired power."""
    ratios = {name: f"{name}_sir_db" for name in USERS} | {"noise_variance": "snr_db"}
    tied = [name for name in levels(link) if name == "desired" or ratios[name] in held]
    groups = [tied, *([name] for name in levels(link) if name not in tied)]
    return [g for g in groups if not any(n in held or f"{n}_power" in held for n in g)]


def obeying(link: Link, like: Link, held: frozenset[str]) -> Link:
    """The nearest link that has what is `held` of `like`."""
    given, guessed = levels(like), levels(link)
    new = {name: given.get(name, level) for name, level in guessed.items()}
    for group in free_levels(link, held):
        factor = sum(guessed[name] for name in group) / sum(new[name] for name in group)
        new |= {name: new[name] * factor for name in group}
    kept: Any = {
        key: getattr(like, key) for key in ("break_probability", *FRONT_END) if key in held
    }
    link = replace(with_levels(link, new), **kept)
    for k, (name, user) in enumerate(zip(USERS[: len(link.users)], like.users, strict=False)):
        keys = ("fading", "frequency_offset", "constellation")
        if kept := {key: getattr(user, key) for key in keys if f"{name}_{key}" in held}:
            link = with_user(link, k, **kept)
    return link


def parameters_of(
    link: Link, held: frozenset[str], n_symbols: int, limits: Limits = _UNLIMITED
) -> list[Parameter]:
    """Those that the link has: no offset, for one, if it is 0. Frames have `n_symbols`."""
    found = []
    for group in free_levels(link, held):
        is_sharp = any(name == "noise_variance" or f"{name}_fading" in held for name in group)
        move = partial(_scaled, group, held, limits)
        found.append(Parameter(group[0], move, _NARROW if is_sharp else _WIDE, is_level=True))
    for k, (name, user) in enumerate(zip(USERS, link.users, strict=False)):
        if f"{name}_fading" not in held:
            for i in range(_size(user.fading)):
                is_k = i == 0 and isinstance(user.fading, Rician)
                found.append(Parameter(name, partial(_law_moved, k, i), _WIDE if is_k else _NARROW))
        if user.frequency_offset and f"{name}_frequency_offset" not in held:
            spread = 0 if isinstance(user.fading, Rician) else doppler_spread(user)
            unit = max(spread, 1 / (2 * math.pi * n_symbols))
            found.append(
                Parameter(f"{name}_frequency_offset", partial(_turned, k, unit), 2 * _NARROW)
            )
    found += [p for p in _receiver_parameters(link) if p.owner not in held]
    least = _PAST_ROUGHNESS * is_rough(link)
    return [p._replace(difference=max(p.difference, least)) for p in found]


def _receiver_parameters(link: Link) -> Iterator[Parameter]:
    if link.break_probability:
        yield Parameter("break_probability", _more_broken, _WIDE)
    for antenna in range(1, len(link.antenna_gains)):
        yield Parameter("antenna_gains", partial(_amplified, antenna))
    for antenna in range(len(link.dc_offset)):
        unit = math.sqrt(link.noise_variance + innovation(link))
        unit *= link.antenna_gains[antenna] if link.antenna_gains else 1
        yield from (
            Parameter("dc_offset", partial(_shifted, antenna, u)) for u in (unit, 1j * unit)
        )


def innovation(link: Link) -> float:
    """The power of what first-order fading adds at each symbol. It hides any weaker noise."""
    first_order = (u for u in link.users if isinstance(scatter_of(u.fading), GaussMarkov))
    return sum(user.power * (1 - user.correlation**2) for user in first_order)


def _times_exp(value: float, x: float, bounds: tuple[float, float]) -> float:
    return min(max(max(value, bounds[0]) * math.exp(x), bounds[0]), bounds[1])


def _scaled(group: list[str], held: frozenset[str], limits: Limits, link: Link, x: float) -> Link:
    """A stronger user fades more slowly, so that its channel changes by as much at each symbol.

    The data shows that change far more sharply than the power, which would be lost beside it.
    """
    old = levels(link)
    rounding = limits.least_noise * (group[0] == "noise_variance")
    least = max(_FAINTEST * link.total_power, _HIDDEN * innovation(link), rounding)
    x = max(x, min(0, math.log(least / old[group[0]])))
    x = min(x, max(0, math.log(limits.most_power / old[group[0]])))
    for k, (name, user) in enumerate(zip(USERS, link.users, strict=False)):
        if name in group and f"{name}_fading" not in held:
            link = with_user(link, k, fading=_outweighed(user.fading, x))
    return with_levels(link, {name: old[name] * math.exp(x) for name in group})


def _outweighed(law: Fading, x: float) -> Fading:
    """The law that changes alike at e^x times the power. Of a Rician one, the scatter stays."""
    if isinstance(law, Rician):
        direct = (
            max(math.exp(x) / law.scattered_share - 1, 1e-9) if law.scattered_share else math.inf
        )
        return Rician(float(np.clip(10 * math.log10(direct), *_K_DBS)), law.scatter)
    return _moved(law, _size(law) - 1, -x / 2 if isinstance(law, Jakes) else -x)


def _size(law: Fading) -> int:
    if isinstance(law, Rician):
        return 1 + _size(law.scatter)
    return len(law.coefficients) if isinstance(law, Autoregressive) else 1


def _law_moved(k: int, index: int, link: Link, x: float) -> Link:
    return with_user(link, k, fading=_moved(link.users[k].fading, index, x))


def _moved(law: Fading, index: int, x: float) -> Fading:
    match law:
        case GaussMarkov(correlation):
            return GaussMarkov(1 - _times_exp(1 - correlation, x, _DECAYS))
        case Jakes(doppler):
            return Jakes(_times_exp(doppler, x / 2, _DOPPLERS))
        case Rician(k_db, scatter) if index == 0:
            more = float(np.clip(k_db + 10 * x / math.log(10), *_K_DBS))
            weaker = Rician(more).scattered_share / Rician(min(k_db, _K_DBS[1])).scattered_share
            return Rician(more, _outweighed(scatter, math.log(weaker)))
        case Rician(k_db, scatter):
            return Rician(k_db, _moved(scatter, index - 1, x))
        case Autoregressive(coefficients):
            k = autoregression.reflections_of(coefficients)
            size = min(math.tanh(math.atanh(abs(k[index])) - x / 2), _GREATEST_REFLECTION)
            k[index] = size * (np.sign(k[index]) or 1)
            return from_reflections(k)
    raise TypeError(f"the fading {law!r} can't be fitted: hold it with fixed")


def from_reflections(reflections: Collection[complex]) -> Autoregressive:
    """Levinson's recursion, which `autoregression.reflections_of` runs backwards."""
    a = np.zeros(0)
    for k in reflections:
        a = np.append(a - k * a[::-1].conj(), k)
    return Autoregressive(a.tolist())


def _turned(k: int, unit: float, link: Link, x: float) -> Link:
    offset = link.users[k].frequency_offset + unit * x
    return with_user(link, k, frequency_offset=math.remainder(offset, 1))


def _more_broken(link: Link, x: float) -> Link:
    bounds = (_FAINTEST, MAX_BREAK_PROBABILITY)
    return replace(link, break_probability=_times_exp(link.break_probability, 2 * x, bounds))


def _amplified(antenna: int, link: Link, x: float) -> Link:
    """The gains' product stays, so that the powers are those of a typical antenna."""
    change = (np.arange(link.antennas) == antenna) - 1 / link.antennas
    return replace(link, antenna_gains=tuple(link.antenna_gains * np.exp(change * x / 2)))


def _shifted(antenna: int, unit: complex, link: Link, x: float) -> Link:
    change = (np.arange(link.antennas) == antenna) * unit * x
    return replace(link, dc_offset=tuple(link.dc_offset + change))
