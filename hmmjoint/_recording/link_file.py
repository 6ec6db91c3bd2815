"""A link in TOML: what the user says of it, and what the command prints."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hmmjoint import _checks
from hmmjoint._model.constellation import Constellation
from hmmjoint._model.link import Link, User

_USERS = ("desired", "interferer")
_STAND_IN_SNR_DB, _STAND_IN_SIR_DB = 20.0, 3.0
_REPLACES = {
    "snr_db": ("noise_variance",),
    "sir_db": ("interferer.power",),
    "correlation": (
        "doppler",
        *(f"{u}.{key}" for u in _USERS for key in ("correlation", "doppler")),
    ),
    "pilot_period": ("desired.pilot_period", "desired.pilots"),
    "constellation": tuple(f"{user}.constellation" for user in _USERS),
}


class ToldLink(NamedTuple):
    """A link whose `fixed` quantities, in `fit_link`'s words, were given. The rest stand in."""

    link: Link
    fixed: frozenset[str]

    @property
    def knows_fading(self) -> bool:
        return "correlation" in self.fixed

    @property
    def knows_ratios(self) -> bool:
        knows_snr = "snr_db" in self.fixed or {"power", "noise_variance"} <= self.fixed
        knows_sir = "sir_db" in self.fixed or {"power", "interferer_power"} <= self.fixed
        return knows_snr and (knows_sir or self.link.interferer is None)

    @property
    def is_complete(self) -> bool:
        return self.knows_fading and self.knows_ratios and "power" in self.fixed


def with_options(table: dict[str, Any], **options: Any) -> dict[str, Any]:
    """Each option that is not None replaces whatever the table says of the same thing."""
    table.pop("fading", None)
    for user in _USERS:
        _checks.instance(user, table.get(user, {}), dict)
    table = table | {user: dict(table[user]) for user in _USERS if user in table}
    for option, value in options.items():
        if value is not None:
            for dotted in _REPLACES.get(option, ()):
                user, _, key = dotted.rpartition(".")
                (table.get(user, {}) if user else table).pop(key, None)
            table[option] = value
    return table


def told_link(table: dict[str, Any]) -> ToldLink:
    desired, interferer = (table.get(user, {}) for user in _USERS)
    given = {key: key in table for key in ("snr_db", "sir_db", "noise_variance")}
    given |= {"power": "power" in desired, "interferer_power": "power" in interferer}
    stand_ins = {}
    if not (given["snr_db"] or given["noise_variance"]):
        stand_ins["snr_db"] = _STAND_IN_SNR_DB
    if not (given["sir_db"] or given["interferer_power"]):
        stand_ins["sir_db"] = _STAND_IN_SIR_DB
    link = Link.from_dict(table | stand_ins)
    if link.interferer is None:
        given["sir_db"] = given["interferer_power"] = False
    users = (desired, interferer)[: len(link.users)]
    fading = {bool({"correlation", "doppler"} & {*table, *user}) for user in users}
    if len(fading) > 1:
        raise ValueError("give a correlation or doppler for both users, or for neither")
    given["correlation"] = fading.pop()
    return ToldLink(link, frozenset(name for name, is_given in given.items() if is_given))


def format_link(link: Link, standard_errors: Mapping[str, float]) -> str:
    """TOML that gives the link back, with the fit's uncertainties in a comment."""
    lines = [
        f"snr_db = {link.snr_db!r}",
        f"sir_db = {link.sir_db!r}",
        f"antennas = {link.antennas}",
    ]
    lines += ["", "[desired]", f"power = {link.desired.power!r}", *_user_lines(link.desired)]
    if link.interferer is not None:
        lines += ["", "[interferer]", *_user_lines(link.interferer)]
    values = {"power": link.desired.power, "noise_variance": link.noise_variance}
    values["correlation"] = link.desired.correlation
    values["interferer_power"] = link.interferer.power if link.interferer else math.nan
    if fitted := {name: error for name, error in standard_errors.items() if error != 0}:
        lines += ["", "# Fitted, with standard errors:"]
        lines += [f"#   {name} {values[name]:.5g} +- {error:.2g}" for name, error in fitted.items()]
    return "\n".join(lines) + "\n"


def _user_lines(user: User) -> Iterable[str]:
    yield f"correlation = {user.correlation!r}"
    names = [
        n
        for n in ("BPSK", "QPSK", "8-PSK", "16-QAM")
        if Constellation.named(n) == user.constellation
    ]
    yield "constellation = " + (f'"{names[0]}"' if names else _array(user.constellation.points))
    if user.pilots[:1] == user.constellation.points[:1] and not any(user.pilots[1:]):
        yield f"pilot_period = {len(user.pilots)}"
    else:
        yield f"pilots = {_array(user.pilots)}"
    if user.preamble:
        yield f"preamble = {_array(user.preamble)}"


def _array(symbols: Iterable[complex]) -> str:
    return json.dumps([str(x).strip("()") if x.imag else x.real for x in symbols])
