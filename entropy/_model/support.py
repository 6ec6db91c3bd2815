"""Whether one model can emit a word that another cannot."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropy._core.checks import Array, at_most
from entropy._model.model import Model

Mask = NDArray[np.bool_]

MAX_SETS = 20_000


class Support(NamedTuple):
    """Which moves of a recurrent model are possible, as zeros and ones."""

    leave: Array
    emit: Array
    enter: Array

    @classmethod
    def of(cls, model: Model, emits: Mask) -> "Support":
        return cls(*map(np.sign, model.trellis(emits.astype(float)).factors))

    def after(self, states: Mask) -> Mask:
        """The states that may follow any of `states`, with a row per output."""
        return (self.emit.T * (states @ self.leave)) @ self.enter > 0


def has_impossible_word(first: Support, second: Support) -> bool:
    """Follow the set of states that the second model may be in, along every word of the first."""
    if (second.leave @ second.emit)[:, first.emit.any(axis=0)].all():
        return False
    _, kinds = np.unique(np.vstack([first.emit, second.emit]) > 0, axis=1, return_index=True)
    first, second = (each._replace(emit=each.emit[:, kinds]) for each in (first, second))
    pending = [(np.ones(len(first.leave), bool), np.ones(len(second.leave), bool))]
    reached: dict[bytes, Mask] = {}  # the first's states, for each set of the second's
    while pending:
        states, others = pending.pop()
        for mine, theirs in zip(first.after(states), second.after(others), strict=True):
            known = reached.get(theirs.tobytes(), np.zeros_like(mine))
            if (new := mine & ~known).any():
                if not theirs.any():
                    return True
                reached[theirs.tobytes()] = known | new
                pending.append((new, theirs))
        at_most("sets of states to search for an impossible word", len(reached), MAX_SETS)
    return False
