"""A memoryless channel as the user gave it: one law of the output for each state, edge or input."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropy._channel.from_scipy import is_distribution
from entropy._core.checks import MAX_OUTPUTS, Indices, at_most, stochastic_matrix
from entropy._core.labels import Labels, is_data_frame, key, labels_of, positions, shown

SIGNS = (1, -1)  # the papers' names for states 0 and 1


class Emissions(NamedTuple):
    rows: NDArray[Any] | list[Any]  # a matrix as it was written, or distributions
    symbols: Labels = ()  # what a matrix's columns stand for

    @classmethod
    def of_matrix(cls, matrix: NDArray[Any], symbols: Labels | None = None) -> "Emissions":
        return cls(matrix, range(matrix.shape[1]) if symbols is None else symbols)

    def chosen(self, which: Indices) -> "Emissions":
        rows = self.rows
        return self._replace(
            rows=rows[which] if isinstance(rows, np.ndarray) else [rows[i] for i in which]
        )


def is_signed(channel: Any) -> bool:
    """Whether the rows of `channel` are labelled +1 and -1."""
    labels = labels_of(channel) or ()
    return len(labels) == len(SIGNS) and set(map(key, labels)) == set(SIGNS)


def emissions_of(channel: Any, keys: Labels, kind: str) -> Emissions:
    """One emission for each of `keys`, which name things of one `kind`, such as states."""
    rows = _rows(channel, keys, kind)
    if any(map(is_distribution, rows)):
        if not all(map(is_distribution, rows)):
            raise TypeError("channel mixes distributions with other kinds of output")
        return Emissions(list(rows))
    symbols = labels_of(channel, 1) if is_data_frame(channel) else None
    if all(labels_of(row) is not None for row in rows):
        symbols = dict.fromkeys(symbol for row in rows for symbol in labels_of(row) or ()).keys()
        at_most("outputs", len(symbols), MAX_OUTPUTS)
        rows = [[row.get(symbol, 0) for symbol in symbols] for row in rows]
    return Emissions.of_matrix(stochastic_matrix("channel", rows, list(keys)), symbols)


def _rows(channel: Any, keys: Labels, kind: str) -> Any:
    """The rows of `channel` in the order of `keys`."""
    if isinstance(channel, Mapping):
        if missing := [each for each in keys if each not in channel]:
            raise ValueError(
                f"channel has no entry for {kind} {missing[0]!r}: its keys are {shown(channel)}, "
                f"but the {kind}s are {shown(keys)}"
            )
        return [channel[each] for each in keys]
    if isinstance(channel, str) or not isinstance(channel, Iterable):
        raise TypeError(
            f"channel must be an emission matrix or a list of distributions, one per {kind}; "
            f"got {type(channel).__name__}"
        )
    if (labels := labels_of(channel)) is not None:
        return np.asarray(channel)[positions(labels, keys, ("the channel's rows", f"the {kind}s"))]
    rows: Any = channel if hasattr(channel, "shape") else list(channel)
    if len(rows) != len(keys):
        raise ValueError(f"channel has {len(rows)} rows but source has {len(keys)} {kind}s")
    return rows
