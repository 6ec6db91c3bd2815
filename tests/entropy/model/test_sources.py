import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import entropy
from tests.entropy.oracles import (
    REFERENCE,
    birch,
    bits,
    block_bounds,
    h2,
    holds,
    labelled,
    random_labelled,
    random_model,
    stationary,
)

CASES = {case["name"]: case for case in REFERENCE}
CHAIN = np.array([[0.9, 0.1], [0.3, 0.7]])


def test_transient_states_are_dropped():
    transition = linalg.block_diag([[0.5]], CHAIN)
    transition[0, 1] = 0.5
    result = entropy.rate(transition, [[0.5, 0.5], *entropy.bsc(0.1)])
    assert result == entropy.rate(CHAIN, entropy.bsc(0.1))


def test_equal_rows_merge_but_equivocation_is_of_the_given_states():
    split = np.array([[0.9, 0.05, 0.05], [0.3, 0.35, 0.35], [0.3, 0.35, 0.35]])
    result, merged = (
        entropy.rate(split, entropy.bsc(0.1)[[0, 1, 1]]),
        entropy.rate(CHAIN, entropy.bsc(0.1)),
    )
    assert result.guarantee == "residual"
    assert result.value == pytest.approx(merged.value, abs=1e-12)
    assert result.equivocation == pytest.approx(merged.equivocation + 0.25)


def test_closed_classes_are_listed_by_name():
    graph = nx.DiGraph([("a", "b"), ("b", "a"), ("c", "c"), ("d", "a"), ("d", "c")])
    with pytest.raises(ValueError, match=r"2 closed classes of states, \['a', 'b'\], \['c'\]"):
        entropy.rate(graph, np.eye(4))


def test_size_limits():
    for source in (np.broadcast_to(1e-5, (10**5, 10**5)), nx.cycle_graph(257, nx.DiGraph)):
        with pytest.raises(ValueError, match="too many states"):
            entropy.rate(source, entropy.bsc(0.1))
    with pytest.raises(ValueError, match="too many states"):
        entropy.isi_information_rate(np.ones(40), 0)


def test_a_graph_with_outputs_on_states():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(1, 1, 0.7), (1, 0, 0.3), (0, 0, 0.9), (0, 1, 0.1)])
    expected = entropy.rate(CHAIN, entropy.z_channel(0.3))
    assert entropy.rate(graph, entropy.z_channel(0.3)) == expected
    assert entropy.rate(graph, {1: (0.3, 0.7), 0: [1, 0]}) == expected
    nx.set_node_attributes(graph, {0: "a", 1: {"a": 0.3, "b": 0.7}}, "output")
    assert entropy.rate(graph) == expected


def test_a_graph_with_outputs_on_edges():
    even = nx.DiGraph()
    even.add_edge("A", "A", probability=0.5, output=0)
    even.add_edge("A", "B", probability=0.5, output=1)
    even.add_edge("B", "A", probability=1, output=1)
    result = entropy.rate(even)
    assert result.lower <= 2 / 3 <= result.upper
    assert (result.method, result.guarantee) == ("closed form", "proved")

    dicode = nx.DiGraph([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    channel = {(old, new): stats.norm((new - old) / 2**0.5) for old, new in dicode.edges}
    expected = CASES["dicode iud Es/sigma2=0dB"]["entropy_rate_bits"]
    assert entropy.rate(dicode, channel).value == pytest.approx(expected, abs=1e-12)


def test_parallel_edges_match_the_chain_of_edges():
    edges = [(0, 0, 0.5, 0), (0, 1, 0.3, 0), (0, 1, 0.2, 1), (1, 2, 0.6, 0), (1, 0, 0.4, 0)]
    edges += [(2, 0, 0.5, 1), (2, 1, 0.5, 1)]
    graph = nx.MultiDiGraph([(a, b, {"weight": p, "output": y}) for a, b, p, y in edges])
    transition = [[p * (tail == head) for tail, _, p, _ in edges] for _, head, _, _ in edges]
    lower, upper = birch(transition, np.eye(2)[[edge[3] for edge in edges]])
    assert lower <= entropy.rate(graph).value <= upper < lower + 1e-4


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph([(0, 1)]), "directed"),
        (nx.DiGraph([(0, 0, {"p": 1, "output": 0})]), "'probability' or 'weight'"),
        (nx.DiGraph([("x", "x", {"weight": 3, "output": 0})]), "row x sums to 3"),
        (nx.DiGraph([(0, 1, {"weight": 1, "output": 0}), (1, 0)]), r"edge \(1, 0\)"),
        (nx.DiGraph([(0, 1, {"output": 0}), (1, 0)]), r"no entry for edge \(1, 0\)"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.rate(graph)


@pytest.fixture
def hmm():
    return pytest.importorskip("hmmlearn.hmm")


COVARIANCES = [{"covariance_type": kind} for kind in ("diag", "spherical", "full", "tied")]


@pytest.mark.parametrize(
    ("name", "sizes", "options"),
    [
        ("CategoricalHMM", [3], {}),
        ("PoissonHMM", [2], {}),
        *(("GaussianHMM", [2], options) for options in COVARIANCES),
        *(("GMMHMM", [2, 2], options) for options in COVARIANCES),
    ],
    ids=str,
)
def test_fitted_hmmlearn_models_match_their_own_scores(hmm, name, sizes, options):
    model = getattr(hmm, name)(*sizes, **options)
    rng = np.random.default_rng(0)
    data = rng.poisson(np.repeat(rng.choice([2, 9], 30), 10))[:, None]
    if isinstance(model, hmm.GaussianHMM | hmm.GMMHMM):
        data = data + rng.normal(size=data.shape)
    model.set_params(n_iter=5, random_state=0).fit(data)
    sample, _ = model.sample(3000)
    assert entropy.rate(model, unit="nats", tolerance=1e-4).value == pytest.approx(
        -model.score(sample) / 3000, abs=0.06
    )


def test_hmmlearn_models_set_by_hand(hmm):
    model = hmm.GaussianHMM(2)
    with pytest.raises(ValueError, match="not a fitted"):
        entropy.rate(model)
    model.transmat_, model.means_, model.covars_ = entropy.bsc(0.05), [[0], [0]], [[1], [4]]
    expected = CASES["gaussian variance switch eps=0.05"]["entropy_rate_bits"]
    assert entropy.rate(model).value == pytest.approx(expected, abs=1e-12)
    model.means_ = np.zeros((2, 3))
    with pytest.raises(ValueError, match="one-dimensional"):
        entropy.rate(model)


BURSTS = pd.DataFrame([[0.99, 0.01], [0.1, 0.9]], ["good", "bad"], ["good", "bad"])
ERRORS = pd.DataFrame([[0.99, 0.01], [0.7, 0.3]], ["good", "bad"], ["right", "wrong"])


@pytest.mark.parametrize(
    ("source", "channel"),
    [
        (BURSTS, ERRORS.sort_index()),
        (BURSTS.sort_index(axis=1), ERRORS),
        (BURSTS.sort_index(), ERRORS.to_dict("index")),
        (BURSTS.reset_index(drop=True), ERRORS.sort_index()),
        (BURSTS, ERRORS.to_numpy()),
        (BURSTS, pd.DataFrame(ERRORS.to_numpy())),
        (BURSTS.to_numpy(), ERRORS),
        (BURSTS.to_numpy(), pd.DataFrame(ERRORS.to_numpy())[::-1]),
        (BURSTS, pd.Series({"bad": stats.bernoulli(0.3), "good": stats.bernoulli(0.01)})),
        (BURSTS, {"good": ERRORS.loc["good"], "bad": ERRORS.loc["bad"][::-1]}),
        (nx.from_pandas_adjacency(BURSTS, nx.DiGraph), ERRORS.sort_index()),
    ],
)
def test_labels_decide_the_order(source, channel):
    assert entropy.rate(source, channel).value == pytest.approx(0.1954558422, abs=1e-10)


@pytest.mark.parametrize(
    ("source", "channel"),
    [
        (BURSTS, ERRORS.rename({"bad": "Bad"})),
        (BURSTS.rename(columns={"bad": "Bad"}), ERRORS),
        (BURSTS, ERRORS.rename({"bad": "Bad"}).to_dict("index")),
        (nx.from_pandas_adjacency(BURSTS, nx.DiGraph), ERRORS.rename({"bad": "Bad"})),
    ],
)
def test_labels_that_do_not_match_are_shown(source, channel):
    with pytest.raises(ValueError, match=r"\['good', 'Bad'\].*\['good', 'bad'\]"):
        entropy.rate(source, channel)


def test_a_chain_s_own_rate():
    transition, _ = random_model(np.random.default_rng(0), 40, 2, sparse=True)
    result = entropy.rate(transition)
    assert holds(result, stationary(transition) @ list(map(bits, transition)))
    assert (result.guarantee, result.converged) == ("proved", True)
    assert holds(entropy.rate(0.1), h2(0.1))
    assert holds(entropy.rate(nx.DiGraph([("a", "a"), ("a", "b"), ("b", "a")])), 2 / 3)


@pytest.mark.parametrize(("states", "outputs"), [(1, 3), (2, 2), (2, 3), (3, 2), (5, 3)])
def test_labelled_arrays_lie_between_block_bounds(states, outputs):
    matrices = random_labelled(np.random.default_rng(states), states, outputs, concentration=0.3)
    result = entropy.rate(matrices.tolist(), tolerance=1e-8)
    assert holds(result, *block_bounds(matrices))
    assert result.converged


def test_a_labelled_array_s_hidden_path_is_its_states():
    result, expected = entropy.rate(labelled(CHAIN, ERRORS)), entropy.rate(CHAIN, ERRORS)
    assert result.equivocation == pytest.approx(expected.equivocation, abs=1e-12)


@pytest.mark.parametrize(
    ("array", "channel", "message"),
    [
        (np.full((2, 2, 3), 1 / 6), None, r"shape \(outputs, states, states\)"),
        (np.full((2, 2, 2), 0.5), None, "row 0 sums to 2"),
        (np.full((2, 2, 2), 0.25), np.eye(2), "give no channel"),
    ],
)
def test_bad_labelled_arrays(array, channel, message):
    with pytest.raises(ValueError, match=message):
        entropy.rate(array, channel)
