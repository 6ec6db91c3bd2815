import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import entropy
from tests.entropy.oracles import (
    REFERENCE,
    h2,
    holds,
    information_bounds,
    of_histories,
    random_labelled,
    random_law,
)

CASES = {case["name"]: case for case in REFERENCE}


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


def test_the_ising_and_trapdoor_channels():
    ising, trapdoor = map(
        entropy.information_rate, (entropy.ising_channel(), entropy.trapdoor_channel())
    )
    assert round(ising, 4) == 0.4508
    assert holds(trapdoor, 0.5)
    assert ising.converged
    assert trapdoor.converged


@pytest.mark.parametrize(
    ("states", "inputs", "outputs", "order"),
    [(1, 3, 2, 1), (2, 2, 2, 0), (2, 3, 2, 0), (2, 2, 2, 1), (3, 2, 2, 0), (2, 2, 3, 2)],
)
def test_random_channels_lie_between_block_bounds(states, inputs, outputs, order):
    rng = np.random.default_rng([states, inputs, outputs, order])
    law, source = (
        random_law(rng, states, inputs, outputs),
        rng.dirichlet([1] * inputs, inputs**order),
    )
    lower, upper = information_bounds(law, of_histories(source), words=2**16)
    result = entropy.information_rate(entropy.FiniteStateChannel(law), source, tolerance=1e-6)
    assert holds(result, lower, upper)
    assert result.converged
    assert upper - lower < 5e-3  # or the oracle would show little


def test_a_hidden_source_as_an_array_and_as_a_graph():
    rng = np.random.default_rng(0)
    law, source = random_law(rng, 2, 2, 2), random_labelled(rng, 2, 2)
    result = entropy.information_rate(law, source, tolerance=1e-6)
    assert holds(result, *information_bounds(law, source))
    edges = [(a, b, {"output": x, "weight": p}) for (x, a, b), p in np.ndenumerate(source)]
    graph = nx.MultiDiGraph(edges[::-1])
    assert entropy.information_rate(law, graph, tolerance=1e-6) == pytest.approx(result, abs=1e-6)


def test_continuous_outputs_behind_a_random_state():
    """Densities that overlap on a stretch where they are equal are an erasure channel."""
    moves = np.random.default_rng(1).dirichlet([1, 1], (2, 2))
    densities = [[stats.uniform(-1 + p / 2, 1), stats.uniform(-p / 2, 1)] for p in (0.2, 0.6)]
    edges = [-0.9, -0.7, -0.3, -0.1, 0.1, 0.3, 0.7, 0.9]
    rows = [[np.diff(each.cdf(edges)) for each in pair] for pair in densities]
    results = [
        entropy.information_rate(entropy.FiniteStateChannel(moves, o)) for o in (densities, rows)
    ]
    assert holds(results[0], results[1].lower, results[1].upper)
    assert results[0].converged


def test_sources_follow_their_labels():
    channel = pd.DataFrame([[1, 0], [0.3, 0.7]], index=["off", "on"])
    expected = entropy.information_rate(entropy.z_channel(0.3), [[0.9, 0.1], [0.4, 0.6]])
    source = pd.DataFrame([[0.4, 0.6], [0.9, 0.1]], index=["on", "off"], columns=["off", "on"])
    assert entropy.information_rate(channel, source) == expected
    assert entropy.information_rate(channel, source[["on", "off"]]) == expected
    assert (
        entropy.information_rate(channel, source[["on", "off"]].reset_index(drop=True)) == expected
    )
    independent = entropy.information_rate(entropy.z_channel(0.3), [0.8, 0.2])
    for law in ({"on": 0.2, "off": 0.8}, pd.Series({"on": 0.2, "off": 0.8})):
        assert entropy.information_rate(channel, law) == independent
    with pytest.raises(ValueError, match=r"\['off', 'On'\].*\['off', 'on'\]"):
        entropy.information_rate(channel, source.rename(columns={"on": "On"}))


def test_histories_follow_their_labels():
    law = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.7, 0.3]])
    table = pd.DataFrame(law, index=["00", "01", "10", "11"]).iloc[[2, 0, 3, 1], ::-1]
    assert entropy.information_rate(np.eye(2), table) == entropy.information_rate(np.eye(2), law)


@pytest.mark.parametrize(
    ("channel", "source", "message"),
    [
        (np.full((2, 2, 2, 3), 1 / 6), None, r"axes \[state, input, output, next_state\]"),
        (np.full((2, 2, 2, 2), 0.3), None, r"\(state 0, input 0\) sums to 1.2"),
        (entropy.gilbert_elliott_channel(0, 0, 0.1, 0.2), None, r"\['good'\], \['bad'\]"),
        (entropy.bsc(0.1), [0.2, 0.3, 0.5], "2 columns"),
        (entropy.bsc(0.1), np.full((3, 2), 0.5), "power of 2 rows"),
        (entropy.bsc(0.1), 0, "no single stationary law"),
        (entropy.bsc(0.1), np.full((2**9, 2), 0.5), "too many states"),
        (entropy.bsc(0.1), np.full((3, 1, 1), 1 / 3), "do not match"),
        (0.1, None, "channel must be"),
    ],
)
def test_bad_input_is_named(channel, source, message):
    with pytest.raises((ValueError, TypeError), match=message):
        entropy.information_rate(channel, source)
