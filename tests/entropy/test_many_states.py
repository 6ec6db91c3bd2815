import pickle

import networkx as nx
import numpy as np
import pytest
from hmmlearn import hmm
from scipy import linalg, stats

import entropy

from .oracles import (
    FAMILIES_OF_MODELS,
    REFERENCE,
    birch,
    h2,
    product_model,
    random_model,
    two_state_model,
)

CASES = {case["name"]: case for case in REFERENCE}
CHAIN = np.array([[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize("family", FAMILIES_OF_MODELS)
def test_brackets_hold(family):
    """benchmarks/entropy_coverage.py runs many more, at the full effort."""
    rng = np.random.default_rng(11)
    for seed in range(8):
        transition, emission, lower, upper = FAMILIES_OF_MODELS[family](rng)
        result = entropy.rate(transition, emission, rng=seed, effort=0.1)
        assert lower - 1e-13 <= result.upper
        assert result.lower <= upper + 1e-13


@pytest.mark.parametrize(("states", "tolerance"), [(3, 1e-11), (4, 1e-9), (8, 1e-7)])
def test_default_accuracy_and_relabelling(states, tolerance):
    rng = np.random.default_rng(states)
    transition, emission = random_model(rng, states, 3, stay=0.95)
    order = rng.permutation(states)
    first = entropy.rate(transition, emission)
    second = entropy.rate(transition[order][:, order], emission[order, ::-1], tolerance=tolerance)
    assert first.guarantee == "statistical"
    assert first.converged
    assert first.upper - first.lower <= tolerance
    assert abs(first.value - second.value) <= tolerance


def test_sixty_four_states():
    rng = np.random.default_rng(0)
    *model, truth = product_model([two_state_model(rng, 0.01) for _ in range(6)])
    result = entropy.rate(*model, effort=0.4)
    assert result.lower <= truth <= result.upper < result.lower + 1e-3


def test_rare_flips_are_not_overlooked():
    *model, truth = product_model([(entropy.bsc(e), entropy.bsc(0.2)) for e in (1e-7, 0.1)])
    result = entropy.rate(*model)
    assert result.converged
    assert result.lower <= truth <= result.upper


def test_continuous_outputs():
    """A second chain that is seen exactly, as a shift far beyond the noise, adds its own rate."""
    channel = [stats.norm(mean + shift) for mean in (1, -1) for shift in (0, 100)]
    result = entropy.rate(np.kron(entropy.bsc(0.05), entropy.bsc(0.2)), channel)
    assert (
        result.lower
        <= CASES["awgn eps=0.05 snr=0dB"]["entropy_rate_bits"] + h2(0.2)
        <= result.upper
    )
    assert result.converged
    assert result.differential


def test_a_periodic_chain():
    *model, _ = product_model([(CHAIN, entropy.bsc(0.1)), (entropy.bsc(1), entropy.bsc(0.3))])
    truth = entropy.rate(CHAIN, entropy.bsc(0.1)).value + h2(0.3)
    assert entropy.rate(*model).value == pytest.approx(truth, abs=1e-9)


def test_seeded_and_repeatable(capsys):
    model = random_model(np.random.default_rng(0), 5, 3, stay=0.8)
    first = entropy.rate(*model, effort=0.02, progress=True)
    assert "100%" in capsys.readouterr().err
    assert entropy.rate(*model, effort=0.02) == first
    assert entropy.rate(*model, effort=0.02, rng=np.random.default_rng(1)).value != first.value
    assert not entropy.rate(*model, effort=0.02, tolerance=1e-15).converged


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
        (nx.DiGraph([(0, 1), (1, 0)]), "give a channel"),
        (nx.DiGraph([(0, 0, {"p": 1, "output": 0})]), "'probability' or 'weight'"),
        (nx.DiGraph([("x", "x", {"weight": 3, "output": 0})]), "row x sums to 3"),
        (nx.DiGraph([(0, 1, {"weight": 1, "output": 0}), (1, 0)]), r"edge \(1, 0\)"),
        (nx.DiGraph([(0, 1, {"output": 0}), (1, 0)]), r"no entry for edge \(1, 0\)"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.rate(graph)


@pytest.mark.parametrize(
    "model",
    [
        hmm.CategoricalHMM(3),
        hmm.PoissonHMM(2),
        *(hmm.GaussianHMM(2, kind) for kind in ("diag", "spherical", "full", "tied")),
        *(hmm.GMMHMM(2, 2, covariance_type=kind) for kind in ("diag", "spherical", "full", "tied")),
    ],
    ids=repr,
)
def test_fitted_hmmlearn_models_match_their_own_scores(model):
    rng = np.random.default_rng(0)
    data = rng.poisson(np.repeat(rng.choice([2, 9], 30), 10))[:, None]
    if isinstance(model, hmm.GaussianHMM | hmm.GMMHMM):
        data = data + rng.normal(size=data.shape)
    model.set_params(n_iter=5, random_state=0).fit(data)
    sample, _ = model.sample(3000)
    assert entropy.rate(model, unit="nats", tolerance=1e-4).value == pytest.approx(
        -model.score(sample) / 3000, abs=0.06
    )


def test_hmmlearn_models_set_by_hand():
    model = hmm.GaussianHMM(2)
    with pytest.raises(ValueError, match="not a fitted"):
        entropy.rate(model)
    model.transmat_, model.means_, model.covars_ = entropy.bsc(0.05), [[0], [0]], [[1], [4]]
    expected = CASES["gaussian variance switch eps=0.05"]["entropy_rate_bits"]
    assert entropy.rate(model).value == pytest.approx(expected, abs=1e-12)
    model.means_ = np.zeros((2, 3))
    with pytest.raises(ValueError, match="one-dimensional"):
        entropy.rate(model)


@pytest.mark.parametrize(
    "case", [c for c in REFERENCE if "capacity_bits" in c], ids=lambda c: c["name"]
)
def test_gilbert_elliott_capacity(case):
    (_, to_bad), (to_good, _) = case["transition"]
    errors = [row[1] for row in case["channel"]["matrix"]]
    capacity = entropy.gilbert_elliott_capacity(to_bad, to_good, *errors)
    assert capacity.lower <= case["capacity_bits"] <= capacity.upper < capacity + 1e-12
    nats = entropy.gilbert_elliott_capacity(to_bad, to_good, *errors, unit="nats")
    assert pickle.loads(pickle.dumps(nats)).value == pytest.approx(capacity * np.log(2))


def test_isi_special_cases():
    dicode = entropy.isi_information_rate([0, 3, -3, 0], 0.823)
    expected = CASES["dicode iud Es/sigma2=0.823dB"]["information_rate_bits"]
    assert dicode.lower <= expected <= dicode.upper < dicode + 1e-12
    memoryless = entropy.rate(0.05, entropy.awgn(2)).mutual_information
    assert entropy.isi_information_rate([1], 2, source=0.05) == pytest.approx(memoryless, abs=1e-12)
    # 1 - D^2 is two dicode channels interleaved.
    assert entropy.isi_information_rate([1, 0, -1], 0.823) == pytest.approx(expected, abs=1e-9)
    assert entropy.isi_information_rate([1], 60, alphabet=[-3, -1, 1, 3]) == pytest.approx(2)
    assert entropy.isi_information_rate([1], 60, source=[0.2, 0.8]) == pytest.approx(h2(0.2))


def test_isi_with_a_second_order_input_matches_its_chain_of_windows():
    law = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.7, 0.3]])
    symbols, taps = [1, -1], np.array([0.8, 0.6])
    transition, channel = np.zeros((4, 4)), []
    for older, newer in np.ndindex(2, 2):
        transition[2 * older + newer, [2 * newer, 2 * newer + 1]] = law[2 * older + newer]
        channel.append(stats.norm(taps @ [symbols[newer], symbols[older]]))
    expected = entropy.rate(transition, channel, tolerance=1e-7).mutual_information
    result = entropy.isi_information_rate(taps, 0, source=law, tolerance=1e-7)
    assert result == pytest.approx(expected, abs=1e-7)
