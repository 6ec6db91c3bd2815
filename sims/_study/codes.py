"""The `[code]` table, and what a code does to a point's energy per bit."""

import math
from pathlib import Path
from typing import Any

import numpy as np

import hmmjoint as hj
from sims._common.checks import check_table, whole
from sims._common.digests import text_digest
from sims._common.sweep import Settings

_MAX_LENGTH = 10**6


def make_code(table: Any, folder: Path) -> hj.LDPC:
    check_table(table, ("n", "k", "seed", "alist", "rows_first"))
    if set(table) - {"rows_first"} == {"alist"}:
        if not isinstance(table["alist"], str | Path):
            raise TypeError(f"alist must be a file name, got {table['alist']!r}")
        options = {key: value for key, value in table.items() if key != "alist"}
        return hj.LDPC.from_alist(folder / Path(table["alist"]).expanduser(), **options)
    if set(table) - {"seed"} != {"n", "k"}:
        raise ValueError("give alist, or else n and k")
    n, k = (whole(name, table[name], 1, _MAX_LENGTH) for name in ("n", "k"))
    return hj.LDPC.regular(n, k, rng=whole("seed", table.get("seed", 0), 0, 2**63))


def energy_columns(code: hj.LDPC, link: hj.Link, n_symbols: int) -> Settings:
    """Eb counts all the energy of a frame, its pilots included, against its message bits."""
    data_symbols = int(link.desired.data_mask(n_symbols).sum())
    energy = data_symbols + float(np.sum(abs(link.desired.known_symbols(n_symbols)) ** 2))
    return {
        "es_n0_db": round(link.snr_db, 9),
        "eb_n0_db": round(link.snr_db + 10 * math.log10(energy / code.k), 9),
        "n_symbols": n_symbols,
        "code_rate": code.k / code.n,
        "pilot_overhead": 1 - data_symbols / n_symbols,
    }


def name(code: hj.LDPC) -> str:
    return f"({code.n}, {code.k}) {digest(code)[:6]}"


def digest(code: hj.LDPC) -> str:
    return text_digest([indices.tolist() for indices in code.matrix.nonzero()])
