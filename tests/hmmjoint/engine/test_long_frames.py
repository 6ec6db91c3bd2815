from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from hmmjoint._engine import runner, windows
from hmmjoint._simd.compiling import lane_count
from tests.hmmjoint.engine.test_invariance import working_memory
from tests.hmmjoint.support import assert_same

LINK = hj.Link(
    desired=hj.User(correlation=0.98, pilots=(0, 1, 0), preamble=(1, -1, 0, 1, 1)),
    interferer=hj.User(power=0.5, correlation=0.95, pilots=(0, 0, 0, 0, -1)),
    noise_variance=0.3,
    antennas=2,
)


@pytest.mark.parametrize(
    "receiver", [hj.BeliefPropagation(precision="double"), hj.LinearReceiver()]
)
def test_windows_match_unsplit_processing(receiver, monkeypatch):
    rng = np.random.default_rng(1)
    frames = hj.simulate(LINK, 2, 40_001, rng)
    frames.received[1, 20_000:20_100] = 0
    prior = rng.normal(size=frames.bits.shape)
    assert windows.windows_per_frame(windows.margins(LINK, 50), 40_001) > 1
    split = receiver(frames.received, LINK, prior_llr=prior)
    assert_same(replace(receiver, workers=1)(frames.received[1], LINK, prior[1]), split, 1)
    monkeypatch.setattr(windows, "_SHORTEST_CUT_FRAME", 10**9)
    whole = receiver(frames.received, LINK, prior_llr=prior)
    np.testing.assert_allclose(split.llr, whole.llr, atol=1e-4)
    np.testing.assert_allclose(split.channel, whole.channel, atol=1e-5)
    if whole.log_likelihood is not None:
        np.testing.assert_allclose(split.interferer_llr, whole.interferer_llr, atol=1e-4)
        np.testing.assert_allclose(split.log_likelihood, whole.log_likelihood, rtol=1e-10)


@pytest.mark.parametrize("user", ["desired", "interferer"])
def test_a_sign_from_a_preamble_lasts_the_whole_frame(user):
    users = {"desired": hj.User(pilots=(1, 0)), "interferer": hj.User(power=2, pilots=(0, 0, 1))}
    link = hj.Link(**users | {user: hj.User(preamble=(1,) * 8)}, noise_variance=0.01, antennas=6)
    frames = hj.simulate(link, 1, 70_000, rng=4)
    posterior = hj.BeliefPropagation(components=4)(frames.received, link)
    assert np.mean(posterior.bits != frames.bits) < 1e-3
    assert np.mean((posterior.interferer_llr < 0) != frames.interferer_bits) < 1e-3


@pytest.mark.parametrize(("constellation", "snr_db"), [(hj.BPSK, 0), (hj.QAM16, 20)])
def test_checkpoints_change_nothing(monkeypatch, constellation, snr_db):
    link = hj.Link.from_db(snr_db, 3, correlation=1, antennas=2, constellation=constellation)
    y = hj.simulate(link, 3, 1000, rng=2).received
    whole = hj.BeliefPropagation()(y, link)
    monkeypatch.setattr(runner, "_HELD_NUMBERS", 0)
    assert_same(hj.BeliefPropagation()(y, link), whole)


@pytest.mark.parametrize("correlation", [0.99, 1])
def test_a_long_frame_needs_memory_of_the_order_of_its_input(correlation):
    link = hj.Link.from_db(10, 3, correlation=correlation, antennas=2)
    y = hj.simulate(link, 1, 400_000, rng=3).received
    assert working_memory(y, link) < lane_count(np.float64) * y.nbytes
