"""The `[link]` table: the link that is simulated, its users, and the link a receiver assumes."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import hmmjoint as hj
from sims._common.checks import check_table, within
from sims._common.sweep import Settings
from sims._study import impairments

_SIMULATOR_KEYS = ("channel", *impairments.KEYS)


def true_link(table: Mapping[str, Any]) -> hj.Link:
    _check_keys(table, (*hj.Link.KEYS, *_SIMULATOR_KEYS))
    return hj.Link.from_dict(_model_keys(table))


def assumed_link(table: Mapping[str, Any], assume: Mapping[str, Any]) -> hj.Link:
    """The link of `table`, with the keys of `assume` laid over it."""
    _check_keys(assume, hj.Link.KEYS)
    return hj.Link.from_dict(hj.Link.override(_model_keys(table), assume))


def wanted_users(table: Mapping[str, Any], link: hj.Link, n_symbols: int) -> dict[int, str]:
    """The users whose bits can be told, by their index, with the prefix of each one's metrics."""
    further = [
        f"interferers.{name}."
        for name, own in table.get("interferers", {}).items()
        if own.get("power") or own.get("sir_db") not in (None, math.inf)
    ]
    prefixes = ["", "interferer."][: len(link.users) - len(further)] + further
    return {
        index: prefixes[index]
        for index, user in enumerate(link.users)
        if index == 0 or (user.bits_in(n_symbols) and user.known_symbols(n_symbols).any())
    }


def _check_keys(table: Any, link_keys: Collection[str]) -> None:
    check_table(table, link_keys)
    users = {name: table.get(name, {}) for name in ("desired", "interferer")}
    with within("interferers"):
        check_table(table.get("interferers", {}))
        for name, own in table.get("interferers", {}).items():
            if not re.fullmatch(r"[\w -]{1,40}", name):  # it goes into the names of files
                raise ValueError(f"name each with up to 40 letters, digits, _ or -, not {name!r}")
            users[f"interferers.{name}"] = own
    for name, own in users.items():
        with within(name):
            check_table(own, hj.User.KEYS)


def _model_keys(table: Mapping[str, Any]) -> Settings:
    return {key: value for key, value in table.items() if key not in _SIMULATOR_KEYS}
