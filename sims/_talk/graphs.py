"""The talk's two graphical models of y = h x + h' x' + n."""

import itertools

import networkx as nx
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_TIMES = ("i-1", "i", "i+1")
_STEP = 3.0
_LOOKS = {  # Matplotlib's marker, fill and area
    "hidden": ("o", "white", 1450),
    "observed": ("o", "0.8", 1450),
    "factor": ("s", "black", 90),
    "elided": ("o", "none", 500),
}


def factor_graph() -> Figure:
    """With a node for each user's channel, every step in time closes a cycle."""
    graph = nx.Graph()
    for step, time in enumerate(_TIMES):
        at = step * _STEP
        _add(graph, ("likelihood", step), "factor", at, 0)
        _add(graph, ("Y", step), "observed", at + 1.1, 0, f"$Y_{{{time}}}$")
        graph.add_edge(("likelihood", step), ("Y", step))
        for prime, side in (("", 1), ("'", -1)):
            for letter, x, y in (("H", at, 1.9), ("X", at - 1.0, 0.8)):
                _add(
                    graph, (letter + prime, step), "hidden", x, side * y, _name(letter, prime, time)
                )
                graph.add_edge((letter + prime, step), ("likelihood", step))
    for letter, y in (("H", 1.9), ("H'", -1.9)):
        chain = _chain(graph, letter, y)
        for step, (before, after) in enumerate(itertools.pairwise(chain[1:-1])):
            _add(graph, ("fading", letter, step), "factor", (step + 0.5) * _STEP, y)
            nx.add_path(graph, [before, ("fading", letter, step), after])
        graph.add_edges_from([chain[:2], chain[-2:]])
    return _draw(graph, "Separate channels: a factor graph with cycles", height=4.4)


def hidden_markov_model() -> Figure:
    """Joining the two channels into one state leaves a tree."""
    graph = nx.DiGraph()
    for step, time in enumerate(_TIMES):
        at = step * _STEP
        _add(graph, ("H", step), "hidden", at, 1.5, rf"$\mathbf{{H}}_{{{time}}}$")
        _add(graph, ("Y", step), "observed", at, 0, f"$Y_{{{time}}}$")
        graph.add_edge(("H", step), ("Y", step))
        for prime, side in (("", -1), ("'", 1)):
            _add(
                graph, ("X" + prime, step), "hidden", at + 0.7 * side, -1.4, _name("X", prime, time)
            )
            graph.add_edge(("X" + prime, step), ("Y", step))
    nx.add_path(graph, _chain(graph, "H", 1.5))
    title = r"One state $\mathbf{H}_i = (H_i, H^{\prime}_i)$: a hidden Markov model"
    return _draw(graph, title, height=3.8)


def _name(letter: str, prime: str, time: str) -> str:
    superscript = r"^{\prime}" if prime else ""
    return f"${letter}{superscript}_{{{time}}}$"


def _add(graph: nx.Graph, node: object, role: str, x: float, y: float, label: str = "") -> None:
    graph.add_node(node, role=role, position=(x, y), label=label)


def _chain(graph: nx.Graph, letter: str, y: float) -> list[tuple[str, int]]:
    """A row of states, with dots added at each end for the rest of the frame."""
    last = len(_TIMES) - 1
    _add(graph, (letter, -1), "elided", -0.55 * _STEP, y, "...")
    _add(graph, (letter, last + 1), "elided", (last + 0.55) * _STEP, y, "...")
    return [(letter, step) for step in range(-1, last + 2)]


def _draw(graph: nx.Graph, title: str, height: float) -> Figure:
    figure = Figure(figsize=(7, height), layout="constrained")
    axes = figure.subplots()
    positions, roles = (nx.get_node_attributes(graph, key) for key in ("position", "role"))
    areas = [_LOOKS[roles[node]][-1] for node in graph]
    nx.draw_networkx_edges(graph, positions, ax=axes, node_size=areas, arrows=True, width=1.2)
    key = []
    for role, (marker, fill, area) in _LOOKS.items():
        nodes = [node for node in graph if roles[node] == role]
        if nodes and fill != "none":
            look = {"node_shape": marker, "node_color": fill, "edgecolors": "black"}
            nx.draw_networkx_nodes(graph, positions, nodes, area, ax=axes, **look)
            key.append(
                Line2D([], [], ls="", marker=marker, ms=9, mec="black", mfc=fill, label=role)
            )
    nx.draw_networkx_labels(graph, positions, nx.get_node_attributes(graph, "label"), ax=axes)
    axes.set_title(title)
    axes.margins(0.02, 0.12)
    axes.set_axis_off()
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    return figure
