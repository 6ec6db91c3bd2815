"""The loop between detector and decoder."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import stats

import hmmjoint as hj
from tests.hmmjoint.coding.test_alist import PUBLISHED, needs_published_codes
from tests.hmmjoint.coding.test_ldpc_codes import digest
from tests.hmmjoint.coding.test_ldpc_decoding import assert_same_frames

LINK = hj.Link.from_db(snr_db=-1, sir_db=3, antennas=2)


@pytest.fixture(scope="module")
def turbo():
    return hj.TurboReceiver(hj.LDPC.regular(96, 48, rng=1))


def send(turbo, link, n_frames):
    rng = np.random.default_rng(0)
    message = rng.integers(2, size=(n_frames, turbo.code.k))
    return message, hj.simulate(link, bits=turbo.encode(message), rng=rng).received


def frame_errors(result, message):
    return (result.bits != message).any(axis=-1).sum()


def test_the_interleaver_is_the_same_in_every_release():
    assert hj.TurboReceiver(hj.LDPC([[1] * 8])).interleaver.tolist() == [2, 0, 7, 5, 6, 3, 4, 1]
    turbo = hj.TurboReceiver(hj.LDPC([[1] * 576]))
    assert digest(turbo.interleaver) == "e7435fc0aee5c8d2"
    message = np.eye(575)
    expected = turbo.code.encode(message)[:, turbo.interleaver]
    np.testing.assert_array_equal(turbo.encode(message), expected)


def test_the_batch_gives_what_a_plain_loop_over_each_frame_does(turbo):
    _, received = send(turbo, LINK, 100)
    result, detector = turbo(received, LINK), hj.BeliefPropagation(outliers="keep")
    assert {1, 2, 5} <= set(result.rounds)
    for frame, samples in enumerate(received):
        prior, evidence, rounds = None, np.empty(96), 0
        while rounds < 5:
            evidence[turbo.interleaver] = detector(samples, LINK, prior_llr=prior).extrinsic_llr
            decoded, rounds = turbo.code.decode(evidence), rounds + 1
            if decoded.converged:
                break
            prior = np.clip(decoded.llr - evidence, -30, 30)[turbo.interleaver]
        assert result.rounds[frame] == rounds
        np.testing.assert_array_equal(result.bits[frame], decoded.bits)
        np.testing.assert_allclose(result.llr[frame], decoded.llr)


@needs_published_codes
@pytest.mark.parametrize("sir_db", [3, 0])
def test_iterating_wimax_on_the_standard_link(sir_db):
    turbo = hj.TurboReceiver(hj.LDPC.from_alist(PUBLISHED / "WIMAX_288_576.alist"))
    link = hj.Link.from_db(snr_db=1, sir_db=sir_db, antennas=2)
    message, received = send(turbo, link, 4000)
    result = turbo(received, link)
    iterated, hard = frame_errors(result, message), result.rounds > 1
    result.bits[hard] = dataclasses.replace(turbo, rounds=1)(received[hard], link).bits
    once = frame_errors(result, message)  # the other frames had one round anyway
    # Resolving the rate from 9e-3 takes ten times the frames: see benchmarks/coding_turbo.py.
    assert stats.binomtest(iterated, len(message), 9e-3, alternative="greater").pvalue > 0.05
    assert iterated < 0.6 * once


@pytest.mark.parametrize("wrap", [np.array, np.ndarray.tolist, hj.Posterior])
def test_a_users_detector_is_iterated_on_unsolved_frames_only(turbo, wrap):
    batches = []

    def detector(received, link, prior_llr=None):
        batches.append(len(received))
        llr = hj.BeliefPropagation(outliers="keep")(received, link, prior_llr=prior_llr).llr
        if prior_llr is not None:
            prior_llr[:] = np.nan  # its own copy
        return wrap(llr)

    _, received = send(turbo, LINK, 100)
    result = dataclasses.replace(turbo, detector=detector)(received, LINK)
    expected = turbo(received, LINK)
    assert batches == [(expected.rounds > done).sum() for done in range(5)]
    np.testing.assert_array_equal(result.bits[result.converged], expected.bits[result.converged])


def test_a_detector_without_priors_serves_for_one_round(turbo):
    def detector(received, link):
        return hj.LinearReceiver()(received, link).llr

    link = hj.Link.from_db(snr_db=15, antennas=2)
    message, received = send(turbo, link, 20)
    assert frame_errors(hj.TurboReceiver(turbo.code, 1, detector)(received, link), message) == 0
    with pytest.raises(TypeError, match="prior_llr"):
        hj.TurboReceiver(turbo.code, 2, detector)


def test_infinite_zero_and_huge_llrs_from_a_detector_give_no_nan(turbo):
    rng = np.random.default_rng(0)

    def detector(received, link, prior_llr=0):
        assert np.isfinite(prior_llr).all()
        return rng.choice([-np.inf, -1e308, 0, 1, 1e308, np.inf], (len(received), 96))

    result = dataclasses.replace(turbo, detector=detector)(np.ones((30, 128, 2)), LINK)
    assert (result.rounds == 5).all()
    assert np.isfinite(result.llr).all()


@pytest.mark.parametrize("detector", [None, hj.LinearReceiver()])
def test_a_lone_faded_frame_and_an_outlier_are_judged_by_the_whole_batch(turbo, detector):
    link = hj.Link.from_db(snr_db=40, antennas=2, correlation=0.97)
    turbo = dataclasses.replace(turbo, detector=detector)
    _, received = send(turbo, link, 50)
    received[0] = 3e-3 * np.exp(2j * np.pi * np.random.default_rng(1).random((128, 2)))
    with pytest.raises(ValueError, match="scale"):
        turbo(received[0], link)
    masked = np.ma.array(received, copy=True)
    received[0, 5], masked[0, 5] = 1e6, np.ma.masked
    result = turbo(received, link)
    assert result.rounds.tolist() == [5] + [1] * 49
    assert_same_frames(result, turbo(masked, link))


def test_filler_bits_in_the_last_symbol_are_ignored():
    turbo = hj.TurboReceiver(hj.LDPC.regular(97, 48))
    link = hj.Link.from_db(snr_db=4, antennas=2, constellation=hj.QPSK)
    message, received = send(turbo, link, 200)
    result = turbo(received, link)
    solved = result.converged
    assert (result.rounds[solved] > 1).any()
    assert (result.bits == message)[solved].all(axis=1).mean() > 0.98


def test_results_depend_on_neither_the_batch_nor_the_threads(turbo):
    link = hj.Link.from_db(snr_db=3, sir_db=6)
    _, received = send(turbo, link, 60)
    received.flags.writeable = False
    expected = dataclasses.replace(turbo, workers=1)(received, link)
    lone = int(np.argmax(expected.rounds))
    assert expected.rounds[lone] > 1
    for frames in (np.arange(60).reshape(3, 20), slice(None, None, -2), slice(0), lone):
        result = dataclasses.replace(turbo, workers=3)(received[frames], link)
        assert_same_frames(result, expected, frames)
    assert_same_frames(turbo(received[lone, :, 0].tolist(), link), expected, lone)


def test_a_receiver_pickles_to_the_same_bytes_before_and_after_use(turbo):
    fresh = hj.TurboReceiver(hj.LDPC.regular(96, 48, rng=1))
    turbo(send(turbo, LINK, 20)[1], LINK)
    assert pickle.dumps(turbo) == pickle.dumps(fresh)
    assert {pickle.loads(pickle.dumps(turbo))} == {turbo}


def test_frames_of_the_wrong_length_are_refused(turbo):
    with pytest.raises(ValueError, match="n = 96, which takes 128 symbols"):
        turbo(hj.simulate(LINK, 5, 130, rng=1).received, LINK)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("code", np.eye(3)),
        ("rounds", 0),
        ("iterations", 1.5),
        ("workers", -1),
        ("detector", "bp"),
        ("detector", hj.LinearReceiver),
    ],
)
def test_bad_arguments_are_named(turbo, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        dataclasses.replace(turbo, **{name: value})
