import pickle

import numpy as np
import pytest
from scipy import stats

import entropy
from tests.entropy.oracles import (
    REFERENCE,
    h2,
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
