"""Entropy rates over a grid of sources and channels."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropy._core.checks import Array, at_most
from entropy._core.progress import progress_bar
from entropy._core.result import Rate
from entropy._model.sources import model_of
from entropy._quantities.rate import Options, solve

MAX_CELLS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The fields of `Rate` as arrays, with a row per source and a column per channel.

    A cell with no answer holds NaN, and its `reason` says why; in the others `reason` is empty.
    """

    value: Array
    lower: Array
    upper: Array
    guarantee: NDArray[np.str_]
    converged: NDArray[np.bool_]
    tolerance: Array
    mutual_information: Array
    equivocation: Array
    differential: NDArray[np.bool_]
    method: NDArray[np.str_]
    error_bound: Array
    decimal: NDArray[np.object_]
    reason: NDArray[np.str_]
    unit: str


def sweep(sources: Iterable[Any], channels: Iterable[Any], **options: Any) -> Sweep:
    """`rate` for every source with every channel, taking the same keywords.

    Examples
    --------
    >>> from entropy import bsc
    >>> grid = sweep([0, 0.05], [bsc(0.1), bsc(0.2)])
    >>> grid.value.round(4).tolist()
    [[nan, nan], [0.6687, 0.8599]]
    >>> print(grid.reason[0, 0])
    source has no single stationary law: it has 2 closed classes of states, [0], [1]
    """
    settings = Options(**options)
    rows, columns = _listed("sources", sources), _listed("channels", channels)
    shape, size = (len(rows), len(columns)), len(rows) * len(columns)
    at_most("cells", size, MAX_CELLS)
    quiet = replace(settings, progress=False)
    cells: list[Rate | None] = []
    reasons = []
    with progress_bar("Sweeping", settings.progress) as report:
        for source, channel in product(rows, columns):
            try:
                cell, reason = solve(model_of(source, channel), quiet), ""
            except ValueError as error:
                cell, reason = None, str(error)
            cells.append(cell)
            reasons.append(reason)
            report(len(cells) / size)

    def gathered(name: str) -> NDArray[Any]:
        kind = _KINDS.get(name, float)
        blank = "" if kind is str else None  # NumPy makes None a NaN or a False
        return np.array([getattr(cell, name, blank) for cell in cells], kind).reshape(shape)

    arrays = {f.name: gathered(f.name) for f in fields(Sweep) if f.name not in ("reason", "unit")}
    return Sweep(**arrays, reason=np.array(reasons, str).reshape(shape), unit=settings.unit)


_KINDS = {
    "guarantee": str,
    "method": str,
    "converged": bool,
    "differential": bool,
    "decimal": object,
}


def _listed(name: str, items: Any) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list, got {type(items).__name__}")
    return list(items)
