import math

import numpy as np
import pytest
from scipy import stats

from sims._data.intervals import IntervalEstimate, Moments, error_rate, positive_mean, signed_mean
from sims._data.metrics import Sizes, Tally, UserSizes
from sims._data.stop import Stop
from sims._report.threshold import required_snr
from tests.sims.helpers import run, study


def moments(values):
    return Moments().including(np.asarray(values, float))


@pytest.mark.parametrize(("wrong", "frames"), [(1, 1), (1, 50), (7, 300), (299, 300), (40, 40)])
def test_frame_errors_get_the_clopper_pearson_interval(wrong, frames):
    expected = stats.binomtest(wrong, frames).proportion_ci()
    rate = error_rate(moments(np.arange(frames) < wrong), trials=1)
    assert (rate.low, rate.high) == pytest.approx((expected.low, expected.high), rel=1e-9)


def test_bursts_that_fill_a_frame_count_as_one_error():
    bad = np.arange(500) < 20
    assert error_rate(moments(150 * bad), 150) == pytest.approx(error_rate(moments(bad), 1))


def test_independent_errors_get_little_more_than_the_binomial_interval():
    errors = np.random.default_rng(1).binomial(150, 0.01, 2000)
    binomial = stats.binomtest(errors.sum(), 150 * 2000).proportion_ci()
    rate = error_rate(moments(errors), 150)
    assert 1 <= (rate.high - rate.low) / (binomial.high - binomial.low) < 1.1


def test_signed_mean_is_students_interval():
    values = np.random.default_rng(2).normal(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert signed_mean(moments(values))[1:] == pytest.approx(tuple(expected))


def test_a_skewed_loss_is_covered():
    draws = np.random.default_rng(3).lognormal(0, 1.5, (1000, 256))
    intervals = [positive_mean(moments(values)) for values in draws]
    assert np.mean([low <= math.exp(1.5**2 / 2) <= high for _, low, high in intervals]) >= 0.93


def test_default_rule_covers_the_rayleigh_formula_on_block_fading():
    """With correlation 1, one deep fade spoils a whole frame."""
    link = {"snr_db": 5, "sir_db": None, "correlation": 1.0}
    genie = {"ideal": {"kind": "known_channel"}}
    rows = run(study(genie, link, seed=range(400), n_symbols=40)).rows
    truth = (1 - math.sqrt(10**0.5 / (1 + 10**0.5))) / 2
    assert 0.93 <= np.mean([row["ber_low"] <= truth <= row["ber_high"] for row in rows]) < 0.995
    assert {row["stopped"] for row in rows} == {"precision"}


@pytest.mark.parametrize(
    ("bad_share", "mean_burst", "max_frames"),
    [(0.2, 8, 100_000), (0.01, 10, 1024), (0.002, 5, 1024)],
)
def test_default_precision_covers_geometric_bursts(bad_share, mean_burst, max_frames):
    rng, stop, covered = np.random.default_rng(4), Stop(max_frames=max_frames), []
    sizes = Sizes(n_symbols=200, block_frames=256, users=[UserSizes("", 150, 1, 150)])
    for _ in range(500):
        tally, scores = Tally(sizes), np.zeros(256, sizes.record)
        while min(stop.frames_needed(tally).values()) > tally.frames:
            bursts = rng.geometric(1 / mean_burst, 256).clip(max=150)
            scores["bit_errors"][:, 0] = bursts * (rng.random(256) < bad_share)
            tally.add(scores)
        _, low, high = tally.estimate("ber")
        covered.append(low <= bad_share * mean_burst / 150 <= high)
    assert np.mean(covered) >= 0.93


def test_required_snr_interpolates_the_logarithm():
    curve = {
        snr: IntervalEstimate(*10 ** (-snr / 10) * np.array([1, 0.5, 2])) for snr in (0, 20, 40)
    }
    assert required_snr(curve, 1e-3) == pytest.approx((30, 30 - 3.0103, 30 + 3.0103), abs=1e-4)
    assert required_snr(curve, 1e-6) == pytest.approx((math.nan, 40, math.inf), nan_ok=True)
    # No errors in a few frames says nothing against the rest.
    curve[60] = IntervalEstimate(0, 0, 0.01)
    assert required_snr(curve, 1e-3).value == pytest.approx(30)


@pytest.mark.parametrize("loss", [-7.0, 1.5])
def test_nothing_hides_an_impossible_information_rate(loss):
    tally = Tally(Sizes(n_symbols=4, block_frames=2, users=[UserSizes("", 3, 4, 12)]))
    scores = np.full(2, np.nan, tally.sizes.record)
    scores["log_loss"] = loss
    tally.add(scores)
    assert tally.estimate("rate").value == 4 * (1 - loss)
