"""Any of the quantities over a grid of sources and channels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from inspect import signature
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropy._core.checks import Array, at_most
from entropy._core.options import Options
from entropy._core.progress import progress_bar
from entropy._core.result import PROBABILITY, DecisionErrors
from entropy._quantities.decision_errors import decision_errors
from entropy._quantities.rate import RateOptions, rate

MAX_CELLS = 1_000_000
_KINDS = {
    "guarantee": str,
    "method": str,
    "converged": bool,
    "differential": bool,
    "decimal": object,
}


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The fields of `Rate` as arrays, with a row per source and a column per channel.

    A field that a result does not have is NaN, as is every number of a cell with no answer.

    Attributes
    ----------
    reason : ndarray of str
        Why a cell has no answer; empty in the others.
    results : ndarray of objects
        Each cell's own result, such as a `BestInput` with its `source`, or None.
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
    results: NDArray[np.object_]
    unit: str


def sweep(
    sources: Iterable[Any],
    channels: Iterable[Any],
    *,
    quantity: Callable[..., Any] = rate,
    **options: Any,
) -> Any:
    """`rate`, or another quantity, for every source with every channel.

    Parameters
    ----------
    sources, channels : iterable
        For `best_markov_input` the sources are orders. For `relative_rate` the two lists hold the
        first models and the second ones.
    quantity : function
        `rate`, `information_rate`, `best_markov_input`, `relative_rate` or `decision_errors`.
    **options
        That function's keywords.

    Returns
    -------
    Sweep
        For `decision_errors`, a `DecisionErrors` of three sweeps.

    Examples
    --------
    >>> from entropy import bsc
    >>> grid = sweep([0, 0.05], [bsc(0.1), bsc(0.2)])
    >>> grid.value.round(4).tolist()
    [[nan, nan], [0.6687, 0.8599]]
    >>> print(grid.reason[0, 0])
    source has no single stationary law: it has 2 closed classes of states, [0], [1]
    """
    settings = _checked(quantity, options)
    order = -1 if next(iter(signature(quantity).parameters)) == "channel" else 1

    def solve(*cell: Any) -> Any:
        return quantity(*cell[::order], **options | {"progress": False})

    axes = [_listed("sources", sources), _listed("channels", channels)]
    results, reasons = over_grid(solve, axes, settings.progress)
    if quantity is not decision_errors:
        return gathered(results, reasons, settings.unit)
    sweeps: Any = (gathered(each, reasons, PROBABILITY) for each in by_decision(results))
    return DecisionErrors(*sweeps)


def _checked(quantity: Callable[..., Any], options: dict[str, Any]) -> Options:
    """A mistake in the options is the whole sweep's, and not one cell's."""
    signature(quantity).bind(None, None, **options)
    names = {field.name for field in fields(RateOptions)}
    return RateOptions(**{name: value for name, value in options.items() if name in names})


def over_grid(
    solve: Callable[..., Any], axes: Sequence[Sequence[Any]], progress: bool | None
) -> tuple[NDArray[np.object_], NDArray[np.str_]]:
    """The result for each choice of one item from every axis, or else None and the reason."""
    shape = [len(axis) for axis in axes]
    at_most("cells", prod(shape), MAX_CELLS)
    results, reasons = np.full(prod(shape), None), [""] * prod(shape)
    with progress_bar("Sweeping", progress) as report:
        for index, cell in enumerate(product(*axes)):
            try:
                results[index] = solve(*cell)
            except ValueError as error:
                reasons[index] = str(error)
            report((index + 1) / len(results))
    return results.reshape(shape), np.array(reasons, str).reshape(shape)


def by_decision(results: NDArray[np.object_]) -> NDArray[np.object_]:
    """From an array of `DecisionErrors`, one of their fields along a new first axis."""
    parts = [getattr(cell, name, None) for name in DecisionErrors._fields for cell in results.flat]
    return np.array(parts, object).reshape(len(DecisionErrors._fields), *results.shape)


def gathered(results: NDArray[np.object_], reasons: NDArray[np.str_], unit: str) -> Sweep:
    def array(name: str) -> NDArray[Any]:
        kind = _KINDS.get(name, float)
        blank = "" if kind is str else None  # NumPy makes None a NaN or a False
        entries = [getattr(cell, name, blank) for cell in results.flat]
        return np.array(entries, kind).reshape(results.shape)

    given: dict[str, Any] = {"reason": reasons, "results": results, "unit": unit}
    arrays: dict[str, Any] = {f.name: array(f.name) for f in fields(Sweep) if f.name not in given}
    return Sweep(**arrays | given)


def _listed(name: str, items: Any) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be a list, got {type(items).__name__}")
    return list(items)
