"""A link that a user gives in part, and the text of the one that was fitted."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmjoint._learning.fit import Fit
from hmmjoint._learning.parameters import FRONT_END, USERS
from hmmjoint._learning.uncertainty import quantities
from hmmjoint._model.link import Link
from hmmjoint._model.link_file import as_toml
from hmmjoint._recording.detection import Detection

_STAND_IN_SNR_DB, _STAND_IN_SIR_DB = 20.0, 3.0
_SPEEDS = {"correlation", "doppler", "autoregression"}
_AT_THE_TOP = {"noise_variance": "snr_db", "interferer_power": "sir_db"}
_AT_THE_TOP |= {"break_probability": "break_probability"}
_UNDETERMINED = "a stand-in: the data can't determine it"


def partial_link(table: Mapping[str, Any]) -> tuple[Link, set[str]]:
    """A link with stand-ins for what the table leaves out, and the rest as `fit_link`'s `fixed`."""
    table = Link.override({}, {key: value for key, value in table.items() if key != "fading"})
    interferer, stand_ins = table.get("interferer", {}), {}
    fixed = table.keys() & {"snr_db", "noise_variance", "sir_db", "break_probability", *FRONT_END}
    if not fixed & {"snr_db", "noise_variance"}:
        stand_ins["snr_db"] = _STAND_IN_SNR_DB
    if "sir_db" not in table and not interferer.keys() & {"sir_db", "power"}:
        stand_ins["sir_db"] = _STAND_IN_SIR_DB
    link = Link.from_dict(table | stand_ins)
    if link.interferer is None:
        fixed.add("interference")
    others = [table | interferer, *table.get("interferers", {}).values()]
    owns = [table.get("desired", {}), interferer, *others[1:]]
    is_present = [True, *(own.get("sir_db") != math.inf for own in others)]
    for name, own in zip(USERS, itertools.compress(owns, is_present), strict=False):
        fixed |= {f"{name}_{key}" for key in own.keys() & {"power", "sir_db", "constellation"}}
        if _SPEEDS & {*table, *own}:
            fixed.add(f"{name}_fading")
        if "frequency_offset" in {*table, *own}:
            fixed.add(f"{name}_frequency_offset")
    return link, fixed


def fitted_text(fit: Fit) -> str:
    """TOML that gives the link back, with ratios in place of powers, and the fit's errors."""
    link, table = fit.link, fit.link.to_dict()
    del table["noise_variance"]
    for own in table.get("interferers", {}).values():
        own["sir_db"] = 10 * math.log10(link.desired.power / own.pop("power"))
    table.get("interferer", {}).pop("power", None)
    table = {"snr_db": link.snr_db, "sir_db": link.sir_db} | table
    text = as_toml(table, dict.fromkeys(map(_place, fit.undetermined), _UNDETERMINED))
    values = quantities(link)
    lines = [
        f"#   {name} "
        + ("undetermined" if error == math.inf else f"{values[name]:.5g} +- {error:.2g}")
        for name, error in fit.standard_errors.items()
        if error
    ]
    return "\n".join([text, "# Fitted, with standard errors:", *lines, ""]) if lines else text


def summary(found: Detection) -> str:
    """Two lines of TOML comments."""
    missing, n_idle = np.atleast_2d(np.asarray(found.posterior.missing)), found.fit.idle.sum()
    return (
        f"# {len(missing):,} frame(s) of {missing.shape[1]:,} symbols,"
        f" {missing.sum() - n_idle:,} missing, {n_idle:,} idle\n"
        f"# {found.heard.sum():,} bits, whose LLRs predict a BER of {found.predicted_ber:.2g}"
    )


def _place(quantity: str) -> str:
    """The dotted key at which `fitted_text` shows it."""
    owner, _, key = quantity.partition("_")
    if owner in USERS[2:]:
        return f"interferers.{owner}.{'sir_db' if key == 'power' else key}"
    return _AT_THE_TOP.get(quantity, f"{owner}.{key}" if owner in USERS else f"desired.{quantity}")
