"""Models from what people bring: arrays, DataFrames, NetworkX graphs and hmmlearn models."""

from collections.abc import Hashable, Mapping
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from entropy._channel.distributions import GaussianMixture
from entropy._channel.emissions import emissions_of
from entropy._channel.from_scipy import is_distribution
from entropy._core.checks import MAX_STATES, at_most, depth, real_number
from entropy._core.labels import is_data_frame, labels_of
from entropy._model.model import Model, from_labelled, on_edges, on_states

PROBABILITY_KEYS = ("probability", "weight")


def is_graph(source: Any) -> bool:
    return hasattr(source, "is_directed")


def is_from_hmmlearn(source: Any) -> bool:
    return hasattr(source, "n_components")


def model_of(source: Any, channel: Any) -> Model:
    if is_graph(source):
        return _from_graph(source, channel)
    if is_from_hmmlearn(source):
        if not hasattr(source, "transmat_"):
            raise ValueError("source is not a fitted hmmlearn model: it has no transmat_")
        return on_states(
            source.transmat_, _hmmlearn_channel(source) if channel is None else channel
        )
    if depth(source) == 3:
        if channel is not None:
            raise ValueError("a labelled transition array holds its own outputs; give no channel")
        return from_labelled(source)
    return on_states(source, channel)


def _from_graph(graph: Any, channel: Any) -> Model:
    if not graph.is_directed():
        raise TypeError("source must be a directed graph")
    at_most("states", len(graph), MAX_STATES)
    nodes = list(graph)
    if all(isinstance(node, Integral) for node in nodes) and set(nodes) == set(range(len(nodes))):
        nodes.sort()  # so that row i of a channel is node i, whichever was added first
    edges = list(graph.edges)
    index = {node: i for i, node in enumerate(nodes)}
    tails, heads = ([index[edge[end]] for edge in edges] for end in (0, 1))
    probabilities = _edge_probabilities(graph)
    if channel is None:
        channel = _output_attributes(graph)
    if isinstance(channel, Mapping):
        channel = {key: _as_emission(output) for key, output in channel.items()}

    if not set(edges).isdisjoint(labels_of(channel) or ()):
        if is_data_frame(channel):
            channel = dict(channel.iterrows())
        emissions = emissions_of(dict(channel), edges, "edge")
        return on_edges((tails, heads), probabilities, emissions, nodes)
    transition = np.zeros((len(nodes), len(nodes)))
    np.add.at(transition, (np.array(tails, int), np.array(heads, int)), probabilities)
    return on_states(transition, channel, nodes)


def _edge_probabilities(graph: Any) -> list[float]:
    """Each edge's probability. In a graph without any, a node's edges are equally likely."""
    attributes = {name for *_, data in graph.edges(data=True) for name in data}
    for key in PROBABILITY_KEYS:
        if key in attributes:
            return [
                real_number(f"source: the {key} of edge {(tail, head)}", value)
                for tail, head, value in graph.edges(data=key)
            ]
    if unknown := attributes - {"output"}:
        raise ValueError(
            f"source: edges need a 'probability' or 'weight', and have {sorted(map(str, unknown))}"
        )
    return [1 / graph.out_degree(tail) for tail, _ in graph.edges()]


def _output_attributes(graph: Any) -> dict[Hashable, Any] | None:
    import networkx as nx

    of_nodes = nx.get_node_attributes(graph, "output")
    of_edges = nx.get_edge_attributes(graph, "output")
    if of_nodes and of_edges:
        raise ValueError("source: give an 'output' to the nodes or to the edges, not to both")
    return of_nodes or of_edges or None


def _as_emission(output: Any) -> Any:
    """A bare symbol is emitted with certainty. A tuple with floats in it is a row, not a symbol."""
    is_row = isinstance(output, tuple) and any(isinstance(entry, float) for entry in output)
    if is_row or is_distribution(output) or not isinstance(output, Hashable):
        return output
    return {output: 1}


def _hmmlearn_channel(model: Any) -> Any:
    if hasattr(model, "emissionprob_"):
        if np.any(getattr(model, "n_trials", 1) != 1):
            raise ValueError("source: a multinomial model must have n_trials=1")
        return model.emissionprob_
    if hasattr(model, "lambdas_"):
        from scipy import stats

        return [stats.poisson(mean) for mean in _one_feature(model.lambdas_)]
    if hasattr(model, "means_"):
        means = _one_feature(model.means_).reshape(model.n_components, -1)
        variances = np.reshape(_variances(model), (model.n_components, -1))
        deviations = np.broadcast_to(np.sqrt(variances), means.shape)
        weights = getattr(model, "weights_", np.ones_like(means))
        return [
            GaussianMixture(*map(tuple, row))
            for row in zip(weights, means, deviations, strict=True)
        ]
    raise ValueError("source must be a fitted categorical, Poisson or Gaussian hmmlearn model")


def _variances(model: Any) -> Any:
    """A GaussianHMM whose parameters were set by hand cannot read `covars_` until it is used."""
    if not hasattr(model, "n_features"):
        model = copy(model)
        model.n_features = 1
    return model.covars_


def _one_feature(parameters: Any) -> np.ndarray:
    features = np.shape(parameters)[-1]
    if features != 1:
        raise ValueError(f"source must have one-dimensional outputs, and has {features} features")
    return np.asarray(parameters, dtype=float)[..., 0]
