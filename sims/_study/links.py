"""The `[link]` table: the link that is simulated, its fading, and the link a receiver assumes."""

from collections.abc import Collection, Mapping
from typing import Any

import hmmjoint as hj
from sims._common.checks import check_choice, check_table, within
from sims._common.sweep import Settings
from sims._study import impairments

USERS = ("desired", "interferer")
_FADINGS = ("gauss_markov", "jakes")
_SIMULATOR_KEYS = ("fading", *impairments.KEYS)
# Each group lists the ways to set one quantity. Assuming a key sets aside those that it overrides.
_SAME_QUANTITY = [
    {"snr_db", "noise_variance"},
    {"sir_db", "interferer.power"},
    {"correlation", "doppler"},
    {"desired.correlation", "desired.doppler"},
    {"interferer.correlation", "interferer.doppler"},
    {"desired.pilots", "desired.pilot_period"},
    {"interferer.pilots", "interferer.pilot_period"},
]


def as_table(link: hj.Link) -> Settings:
    return link.to_dict()


def true_link(table: Mapping[str, Any]) -> hj.Link:
    _check_keys(table, (*hj.Link.KEYS, *_SIMULATOR_KEYS), (*hj.User.KEYS, "fading"))
    return hj.Link.from_dict(_model_keys(table))


def assumed_link(table: Mapping[str, Any], assume: Mapping[str, Any]) -> hj.Link:
    """The link of `table`, with the keys of `assume` laid over it."""
    _check_keys(assume, hj.Link.KEYS, hj.User.KEYS)
    true, assumed = _flat(_model_keys(table)), _flat(assume)
    overridden = set(assumed) | {f"{user}.{key}" for user in USERS for key in assumed}
    overridden -= {"interferer.pilot_period"} - set(assumed)  # the link's is the desired user's
    overridden.update(*(group for group in _SAME_QUANTITY if group & overridden))
    merged: Settings = {user: {} for user in USERS}
    for name, value in ({k: v for k, v in true.items() if k not in overridden} | assumed).items():
        user, _, key = name.rpartition(".")
        (merged[user] if user else merged)[key] = value
    return hj.Link.from_dict(merged)


def fading_of(table: Mapping[str, Any], user: str) -> hj.Jakes | None:
    """A user's fading process, or None for the link's own."""
    settings = {**table, **table.get(user, {})}
    fading = settings.get("fading", _FADINGS[0])
    check_choice("fading", fading, _FADINGS)
    if fading != "jakes":
        return None
    if settings.get("doppler") is None:
        raise ValueError('fading = "jakes" needs a doppler')
    return hj.Jakes(doppler=settings["doppler"])


def _check_keys(table: Any, link_keys: Collection[str], user_keys: Collection[str]) -> None:
    check_table(table, link_keys)
    for user in USERS:
        with within(user):
            check_table(table.get(user, {}), user_keys)


def _model_keys(table: Mapping[str, Any]) -> Settings:
    kept = {key: value for key, value in table.items() if key not in _SIMULATOR_KEYS}
    return kept | {user: _model_keys(table[user]) for user in USERS if user in table}


def _flat(table: Mapping[str, Any]) -> Settings:
    own = {key: value for key, value in table.items() if key not in USERS}
    return own | {f"{u}.{key}": value for u in USERS for key, value in table.get(u, {}).items()}
