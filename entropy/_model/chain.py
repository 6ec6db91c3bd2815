"""The long-run behaviour of a Markov chain."""

from collections.abc import Hashable, Sequence

import numpy as np

from entropy._core.checks import Array, Indices, normalised
from entropy._core.labels import MAX_SHOWN, shown


def closed_class(
    tails: Indices, heads: Indices, names: Sequence[Hashable], what: str = "source"
) -> Indices:
    """The states that a chain with these edges ends up in; all others are transient."""
    states = len(names)
    if len(tails) >= states**2 and np.bincount(tails * states + heads, minlength=states**2).all():
        return np.arange(states)
    from scipy.sparse import coo_array, csgraph

    ends = tails.astype(np.int32), heads.astype(np.int32)
    graph = coo_array((np.ones(len(tails)), ends), shape=(states, states)).tocsr()
    _, classes = csgraph.connected_components(graph, connection="strong")
    closed = np.setdiff1d(classes, classes[tails][classes[tails] != classes[heads]])
    members = sorted(np.flatnonzero(classes == each).tolist() for each in closed[:MAX_SHOWN])
    if len(closed) > 1:
        listed = ", ".join(shown([names[state] for state in each]) for each in members)
        raise ValueError(
            f"{what} has no single stationary law: it has {len(closed)} closed classes "
            f"of states, {listed}"
        )
    return np.array(members[0])


def stationary_law(transition: Array) -> Array:
    """Solve pi T = pi for an irreducible chain, by Grassmann-Taksar-Heyman elimination.

    It never subtracts, so a flip probability of 1e-12 costs no digits.
    """
    censored = transition.copy()
    exits = np.ones(len(censored))
    for last in range(len(censored) - 1, 0, -1):
        exits[last] = censored[last, :last].sum()
        if exits[last] == 0:
            raise ValueError("source has transitions too rare for double precision")
        censored[:last, :last] += censored[:last, [last]] * (censored[last, :last] / exits[last])
    law = np.ones(1)
    for state in range(1, len(censored)):
        law = normalised(np.append(law * exits[state], law @ censored[:state, state]))
    return law
