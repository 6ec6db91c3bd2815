"""The long-run behaviour of a Markov chain."""

from collections.abc import Hashable, Sequence

import numpy as np

from entropy._core.checks import Array, Indices, normalised


def closed_class(transition: Array, names: Sequence[Hashable]) -> Indices:
    """The states that the chain ends up in; all others are transient."""
    if transition.all():
        return np.arange(len(transition))
    import networkx as nx

    graph = nx.DiGraph(np.argwhere(transition).tolist())
    classes = sorted(sorted(states) for states in nx.attracting_components(graph))
    if len(classes) > 1:
        listed = ", ".join(str([names[state] for state in states]) for states in classes)
        raise ValueError(
            f"source has no single stationary law: it has {len(classes)} closed classes "
            f"of states, {listed}"
        )
    return np.array(classes[0])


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
