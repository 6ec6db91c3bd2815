"""A link as a table of plain values, such as a TOML file holds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hmmjoint import _checks
from hmmjoint._model.constellation import Constellation
from hmmjoint._model.fading import (
    DEFAULT_FADING,
    Autoregressive,
    Fading,
    GaussMarkov,
    Jakes,
    Rician,
)
from hmmjoint._model.user import POWER_RANGE, SILENT, User

Settings = dict[str, Any]
Path = tuple[str, ...]  # of a table within the link's

MAX_PILOT_PERIOD = 10**6
_DB_RANGE = (-200, 200)
_LAWS: dict[str, Any] = {
    "correlation": GaussMarkov,
    "doppler": Jakes,
    "autoregression": Autoregressive,
}
_LAW_NAMES = {"gauss_markov": "correlation", "jakes": "doppler", "autoregressive": "autoregression"}
_SHARED = (*_LAWS, "fading", "k_db", "frequency_offset", "constellation")
RECEIVER_KEYS = ("antennas", "antenna_gains", "dc_offset", "break_probability", "intermittent")
KEYS = (
    *("snr_db", "noise_variance", "sir_db", *RECEIVER_KEYS, "pilot_period", *_SHARED),
    *("desired", "interferer", "interferers"),
)

_LINK, _DESIRED, _INTERFERER = (), ("desired",), ("interferer",)
FURTHER_NAMES = ("third", "fourth")
# The ways to give one quantity. The law's name goes with its numbers, but doesn't replace them.
_GROUPS = ({"snr_db", "noise_variance"}, {"sir_db", "power"}, {"pilots", "pilot_period"})
_SETS_ASIDE = {key: group for group in _GROUPS for key in group}
_SETS_ASIDE |= {key: {*_LAWS, "fading"} for key in _LAWS}


def users_and_noise(table: Mapping[str, Any]) -> tuple[list[User], float]:
    """What `Link.from_dict` builds its link from."""
    tables = _checked(_split(table))
    link, desired = tables.pop(_LINK), tables.pop(_DESIRED, {})
    if "sir_db" in desired:
        raise ValueError("sir_db is an interferer's key: give the desired user a power")
    power = _checks.real_number("power", desired.get("power", 1.0), *POWER_RANGE)
    noise = _level(power, link, "snr_db", "noise_variance")
    if noise is None:
        raise ValueError("the link needs a finite snr_db, or a noise_variance")
    interferer = tables.pop(_INTERFERER, {})
    if "sir_db" in link:
        if link["sir_db"] is not None and "sir_db" in interferer:
            raise ValueError("give sir_db in the link or in its interferer, not both")
        interferer = {"sir_db": link["sir_db"]} | interferer
    users = [_user(link, desired, power, link.get("pilot_period", 4))]
    others: dict[Path, Settings] = {_INTERFERER: interferer, **tables} if interferer else tables
    for path, own in others.items():
        if "power" not in own and "sir_db" not in own:
            raise ValueError(f"the {'.'.join(path)} table needs a power or a sir_db")
        if (level := _level(power, own, "sir_db", "power")) is not None:
            users.append(_user(link, own, level, None))
    return users, noise


def user_tables(users: Sequence[User]) -> Settings:
    """The tables that say everything about each user."""
    paths = [_DESIRED, _INTERFERER, *(("interferers", name) for name in FURTHER_NAMES)]
    return _joined({path: _user_table(user) for path, user in zip(paths, users, strict=False)})


def override(table: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """See `Link.override`."""
    tables, changed = _split(table), _checked(_split(changes))
    for path, own in changed.items():
        for key in own:
            for reached in _reach(path, key, tables):
                for name in _SETS_ASIDE.get(key, {key}):
                    tables.get(reached, {}).pop(name, None)
    for path, own in changed.items():
        tables.setdefault(path, {}).update(own)
    return _joined(tables)


def _reach(path: Path, key: str, paths: Iterable[Path]) -> Iterable[Path]:
    """The tables in which a change to `key` in the table at `path` has a say."""
    if key in ("sir_db", "power") and path in (_LINK, _INTERFERER):
        return _LINK, _INTERFERER
    if path == _LINK and key == "pilot_period":
        return _LINK, _DESIRED
    return paths if path == _LINK and key in _SHARED else [path]


def _split(table: Mapping[str, Any]) -> dict[Path, Settings]:
    """Copies of the link's own keys and of each user's, with laws written as their keys."""
    _checks.instance("link", table, Mapping)
    link = dict(table)
    tables: dict[Path, Any] = {(n,): link.pop(n) for n in ("desired", "interferer") if n in link}
    further = link.pop("interferers", {})
    _checks.instance("interferers", further, Mapping)
    tables |= {("interferers", name): own for name, own in further.items()}
    for path, own in tables.items():
        _checks.instance(".".join(path), own, Mapping)
    return {path: _law_spelled_out(own) for path, own in ({_LINK: link} | tables).items()}


def _joined(tables: Mapping[Path, Settings]) -> Settings:
    joined: Settings = {}
    for path, own in tables.items():
        place = joined
        for name in path:
            place = place.setdefault(name, {})
        place.update(own)
    return joined


def _checked(tables: dict[Path, Settings]) -> dict[Path, Settings]:
    for path, own in tables.items():
        _checks.known_keys(".".join(path) or "link", own, User.KEYS if path else KEYS)
    return tables


def _law_spelled_out(table: Mapping[str, Any]) -> Settings:
    own = dict(table)
    if isinstance(own.get("fading"), Fading):
        _one_given(own, ("fading", *_LAWS))
        keys = {"k_db": -math.inf} | _law_table(own.pop("fading"))
        own |= {key: value for key, value in keys.items() if own.get(key) is None}
    return own


def _one_given(table: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    """Which of some exclusive keys the table gives."""
    given = [key for key in keys if table.get(key) is not None]
    if len(given) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")
    return given[0] if given else None


def _level(power: float, table: Settings, ratio_key: str, key: str) -> float | None:
    """A power, given outright as `table[key]` or as `table[ratio_key]` dB below `power`."""
    if _one_given(table, (ratio_key, key)) != ratio_key:
        return table.get(key)
    ratio_db = table[ratio_key]
    if isinstance(ratio_db, float | np.floating) and ratio_db == math.inf:
        return None
    return power * 10 ** (-_checks.real_number(ratio_key, ratio_db, *_DB_RANGE) / 10)


def _user(link: Settings, own: Settings, power: float, pilot_period: int | None) -> User:
    own_law = _one_given(own, _LAWS)
    inherited = set(_SHARED) - (_SETS_ASIDE[own_law] if own_law else set())
    given = [(key, link.get(key)) for key in inherited] + list(own.items())
    keys = {key: value for key, value in given if value is not None}
    user = User(
        power=power,
        fading=_law(keys),
        frequency_offset=keys.get("frequency_offset", 0.0),
        constellation=_constellation(keys.get("constellation", "bpsk")),
        pilots=keys.get("pilots", ()),
        preamble=keys.get("preamble", ()),
    )
    _one_given(own, ("pilots", "pilot_period"))
    period = own.get("pilot_period", None if "pilots" in own else pilot_period)
    if period is None:
        return user
    period = _checks.whole_number("pilot_period", period, 1, MAX_PILOT_PERIOD)
    pilots = _periodic_pilots(user.constellation, period)
    if not pilots[0]:
        raise ValueError(
            "pilot_period would send the point 0, which marks data: give pilots instead"
        )
    return replace(user, pilots=pilots)


def _periodic_pilots(constellation: Constellation, period: int) -> tuple[complex, ...]:
    return (constellation.points[:1] or (1,)) + (0,) * (period - 1)


def _law(keys: Settings) -> Fading:
    key = _one_given(keys, _LAWS)
    if keys.get("fading") == "gauss_markov" and key == "doppler":  # match Jakes fading at lag 1
        keys = keys | {"correlation": max(Jakes(keys[key]).autocorrelation(1), 0)}
        key = "correlation"
    if "fading" in keys:
        _checks.one_of("fading", keys["fading"], _LAW_NAMES)
        if (needed := _LAW_NAMES[keys["fading"]]) != (key or "correlation"):
            instead = f", but {key} was given, which means another law" if key else ""
            raise ValueError(f'fading = "{keys["fading"]}" needs a {needed}{instead}')
    scatter = _LAWS[key](keys[key]) if key else DEFAULT_FADING
    k_db = _checks.real_number("k_db", keys.get("k_db", -math.inf), -math.inf, math.inf)
    return scatter if k_db == -math.inf else Rician(k_db, scatter)


def _constellation(value: Any) -> Constellation:
    if isinstance(value, str):
        return Constellation.named(value)
    return Constellation(tuple(value)) if isinstance(value, list | tuple | np.ndarray) else value


def _user_table(user: User) -> Settings:
    table = {"power": user.power, **_law_table(user.fading)}
    if user.frequency_offset:
        table["frequency_offset"] = user.frequency_offset
    table["constellation"] = user.constellation.name or plain(user.constellation.points)
    if any(user.pilots) and user.pilots == _periodic_pilots(user.constellation, len(user.pilots)):
        table["pilot_period"] = len(user.pilots)
    else:
        table["pilots"] = plain(user.pilots)
    if user.preamble:
        table["preamble"] = plain(user.preamble)
    return table


def _law_table(law: Fading) -> Settings:
    match law:
        case GaussMarkov(correlation):
            return {"correlation": correlation}
        case Jakes(doppler):
            return {"doppler": doppler}
        case Autoregressive(coefficients):
            return {"autoregression": plain(coefficients)}
        case Rician(k_db, scatter):
            return _law_table(scatter) | {"k_db": k_db}
    raise TypeError(f"a table can't hold the fading {law!r}")


def plain(numbers: Iterable[Any]) -> list[float | str]:
    """TOML has no complex type."""
    return [x.value if x is SILENT else str(x).strip("()") if x.imag else x.real for x in numbers]
