"""The warm start, and the retry of a frame whose two filters disagree."""

import numpy as np
import pytest

import hmmjoint as hj
from hmmjoint._engine import budget, effort, runner
from hmmjoint._engine.observation import observe
from tests.hmmjoint.support import errors, predicted_errors

BP = hj.BeliefPropagation(precision="double")


def slow(constellation, snr_db):
    return hj.Link.from_db(snr_db, 3, correlation=0.999, antennas=2, constellation=constellation)


def run(frames, link, **recipe):
    recipe = runner.Recipe(wanted=runner.DETECTION, precision="double", **recipe)
    return runner.run(observe(frames.received, link, "keep"), link, recipe, None)


def test_the_ends_of_a_frame_are_tracked_nearly_as_well_as_by_the_genie():
    link = slow(hj.QAM16, 30)
    frames = hj.simulate(link, 128, 60, rng=1)
    found, genie = BP(frames.received, link), hj.bounds.known_symbols(frames, link)
    ends = np.r_[4:12, 48:56]
    own, least = (np.mean(abs(p.channel - frames.channel)[:, ends] ** 2) for p in (found, genie))
    assert own < 1.25 * least


@pytest.mark.parametrize(("n_symbols", "snr_db"), [(24, 20), (100, 12)])
def test_a_warm_start_does_not_count_samples_twice(n_symbols, snr_db):
    link = slow(hj.QAM16, snr_db)
    frames = hj.simulate(link, 6000 // n_symbols, n_symbols, rng=1)
    posterior = BP(frames.received, link)
    assert errors(posterior, frames) == pytest.approx(predicted_errors(posterior), rel=0.2)
    error = np.mean(abs(posterior.channel - frames.channel) ** 2)
    assert error == pytest.approx(posterior.channel_variance.mean(), rel=0.25)


def test_a_frame_too_short_to_test_a_lock_keeps_honest_llrs():
    link = slow(hj.QAM16, 25)
    frames = hj.simulate(link, 128, 6, rng=1)
    posterior = BP(frames.received, link)
    assert errors(posterior, frames) < 1.25 * predicted_errors(posterior)


def test_a_warm_start_leaves_the_likelihood_alone():
    link = slow(hj.QAM16, 25)
    frames, limits = hj.simulate(link, 8, 40, rng=1), budget.automatic(link)
    cold, warm = (run(frames, link, budget=limits, warm_start=each) for each in (False, True))
    assert not np.allclose(cold["extrinsic_llrs"][0], warm["extrinsic_llrs"][0])
    np.testing.assert_array_equal(cold["log_likelihood"], warm["log_likelihood"])


def test_exact_filters_do_not_drift():
    link = slow(hj.QPSK, 5)
    frames = hj.simulate(link, 16, 4, rng=1)
    exact = budget.choose_budget(link, observe(frames.received, link, "keep"), 2**12)
    checked = run(frames, link, budget=exact, retry=effort.Retry(budget.KALMAN, 1e-8))
    enumerated = hj.ExactReceiver()(frames.received, link)
    np.testing.assert_allclose(checked["extrinsic_llrs"][0], enumerated.llr, atol=1e-8)


def test_the_frames_that_a_starved_receiver_gets_wrong_are_run_again():
    link = slow(hj.QPSK, 25)
    frames, starved = hj.simulate(link, 256, 200, rng=1), budget.KALMAN._replace(children=2)
    once, checked = (
        run(frames, link, budget=starved, retry=retry)["extrinsic_llrs"][0]
        for retry in (None, effort.retry_of(link))
    )
    before, after = (np.sum((llr < 0) != frames.bits) for llr in (once, checked))
    assert before > 1000
    assert after < 2 * errors(BP(frames.received, link), frames) + 10
    assert (once == checked).all(axis=1).any()
