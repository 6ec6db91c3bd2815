"""What must not change a frame's result, and what a call must not disturb."""

import multiprocessing
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hmmjoint as hj
from hmmjoint._simd.compiling import lane_count
from tests.hmmjoint.support import STANDARD, arrays, assert_same, scaled

BP = hj.BeliefPropagation()


@pytest.fixture(scope="module")
def y():
    return hj.simulate(STANDARD, 300, 60, rng=1).received


@pytest.mark.parametrize("receiver", [BP, hj.BeliefPropagation(8, "prune"), hj.LinearReceiver(1)])
def test_a_frame_does_not_depend_on_its_neighbours(y, receiver):
    y = y.copy()
    y[::3, 10:20] = 0
    whole = receiver(y, STANDARD)
    for frames in (7, slice(5, 38), np.random.default_rng(0).permutation(len(y))):
        assert_same(receiver(y[frames], STANDARD), whole, frames)


def test_workers_threads_and_strides_change_nothing(y):
    expected = hj.BeliefPropagation(workers=1)(y, STANDARD)
    assert_same(hj.BeliefPropagation(workers=3)(y, STANDARD), expected)
    with ThreadPoolExecutor(4) as pool:
        for posterior in pool.map(BP, [y] * 4, [STANDARD] * 4):
            assert_same(posterior, expected)
    frozen = y.copy()
    frozen.flags.writeable = False
    for twin in (
        frozen,
        np.asfortranarray(y),
        np.repeat(y, 2, axis=1)[:, ::2],
        y.astype(">c16"),
        list(y),
    ):
        assert_same(BP(twin, STANDARD), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_runs_after_a_fork(y):
    expected = BP(y, STANDARD)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(BP, (y, STANDARD)).get(timeout=120), expected)


@pytest.mark.parametrize("amplitude", [1e-6, 1e6, 1e-30])
def test_scale_changes_nothing(y, amplitude):
    plain, got = BP(y, STANDARD), BP(y * amplitude, scaled(STANDARD, amplitude))
    np.testing.assert_allclose(got.llr, plain.llr, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(got.channel / amplitude, plain.channel, atol=1e-5)
    shift = 2 * np.log(amplitude) * y[0].size
    np.testing.assert_allclose(got.log_likelihood + shift, plain.log_likelihood, atol=1e-3)


def test_leading_axes_are_frames(y):
    got, flat = BP(y.reshape(3, 100, 60, 2), STANDARD), BP(y, STANDARD)
    for name, array in arrays(flat).items():
        np.testing.assert_array_equal(getattr(got, name), array.reshape(3, 100, *array.shape[1:]))
    link = hj.Link.from_db(20, 3, antennas=1)
    assert_same(BP(y[0, :, 0], link), BP(y[:1, :, :1], link), 0)


@pytest.mark.parametrize("receiver", [BP, hj.LinearReceiver(1), hj.ExactReceiver()])
def test_an_empty_batch_gives_empty_results(receiver):
    posterior = receiver(hj.simulate(STANDARD, 0, 8, rng=0).received, STANDARD)
    assert posterior.bits.shape == (0, 6)
    assert posterior.channel.shape == (0, 8, 2)


def test_inputs_are_not_modified(y):
    given, prior = np.ma.array(y.copy(), mask=np.zeros(y.shape, bool)), np.ones((300, 45))
    given[0, 3] = 1e3
    before = given.copy()
    assert BP(given, STANDARD, prior_llr=prior).missing[0, 3]
    assert np.array_equal(given.data, before.data)
    assert not given.mask.any()
    assert (prior == 1).all()


def working_memory(received, link):
    receiver = hj.BeliefPropagation(workers=1)
    receiver(received[:1, :10], link)
    tracemalloc.start()
    posterior = receiver(received, link)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held > posterior.channel.nbytes
    return peak - held


def test_working_memory_does_not_grow_with_the_batch():
    y = hj.simulate(STANDARD, 12_000, 200, rng=2).received.astype(np.complex64)
    most = 2**20 * lane_count(np.float32)  # each lane holds a frame's messages
    assert working_memory(y, STANDARD) < 1.2 * working_memory(y[:3000], STANDARD) < most
