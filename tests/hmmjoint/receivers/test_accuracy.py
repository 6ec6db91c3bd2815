import csv
from pathlib import Path

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint.support import STANDARD, errors, log_loss

CONVERGED = hj.BeliefPropagation(components=16, precision="double")
REFERENCE = Path(__file__).parents[4] / "shared/data/receiver_reference.csv"


@pytest.mark.parametrize(
    ("snr_db", "sir_db", "antennas", "pilot_period", "n_frames"),
    [
        (20, 3, 1, 4, 300),
        (8, 3, 2, 4, 500),
        (40, -10, 1, 2, 400),
        (-5, 20, 4, 8, 200),
        (5, 0, 2, 16, 400),
    ],
)
def test_default_is_near_optimal(snr_db, sir_db, antennas, pilot_period, n_frames):
    link = hj.Link.from_db(snr_db, sir_db, antennas=antennas, pilot_period=pilot_period)
    frames = hj.simulate(link, n_frames, 200, rng=1)
    default, best = (r(frames.received, link) for r in (hj.BeliefPropagation(), CONVERGED))
    assert errors(best, frames) > 500
    assert errors(default, frames) < 1.05 * errors(best, frames)
    assert log_loss(default, frames) < 1.1 * log_loss(best, frames)


@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference table is not beside the project")
@pytest.mark.parametrize("point", [("2", "3", "10"), ("2", "0", "20"), ("1", "10", "30")])
def test_ber_and_mse_agree_with_the_reference_table(point):
    link = hj.Link.from_db(int(point[2]), int(point[1]), antennas=int(point[0]))
    frames = hj.simulate(link, 3000, 200, rng=2)
    posteriors = {
        "bp": hj.BeliefPropagation()(frames.received, link),
        "linear": hj.LinearReceiver()(frames.received, link),
        "known_symbols": hj.bounds.known_symbols(frames, link),
        "known_channel": hj.bounds.known_channel(frames, link),
    }
    table = csv.DictReader(REFERENCE.read_text().splitlines())
    rows = [row for row in table if (row["antennas"], row["sir_db"], row["snr_db"]) == point]
    assert len(rows) == 4
    for row in rows:
        posterior = posteriors[row["receiver"]]
        error = float(row["ber_standard_error"]) * np.sqrt(1 + int(row["frames"]) / 3000)
        assert abs(errors(posterior, frames) / frames.bits.size - float(row["ber"])) < 4 * error
        if row["channel_mse"]:
            mse = np.mean(abs(posterior.channel - frames.channel) ** 2)
            assert mse == pytest.approx(float(row["channel_mse"]), rel=0.04)


def test_qpsk_on_the_standard_link():
    link = hj.Link.from_db(20, 3, antennas=2, constellation=hj.QPSK)
    frames = hj.simulate(link, 1500, 200, rng=3)
    assert errors(hj.BeliefPropagation()(frames.received, link), frames) < 4.2e-3 * frames.bits.size


def test_llrs_and_channel_variance_are_calibrated():
    link = hj.Link.from_db(10, 3, antennas=1)
    frames = hj.simulate(link, 2000, 200, rng=4)
    posterior = hj.BeliefPropagation()(frames.received, link)
    expected_errors = np.sum(1 / (1 + np.exp(abs(posterior.llr).clip(max=50))))
    assert errors(posterior, frames) == pytest.approx(expected_errors, rel=0.05)
    mse = np.mean(abs(posterior.channel - frames.channel) ** 2)
    assert mse == pytest.approx(posterior.channel_variance.mean(), rel=0.05)


def test_merging_gives_better_llrs_than_the_talks_pruning():
    frames = hj.simulate(STANDARD, 2000, 200, rng=5)
    talk = hj.BeliefPropagation(components=8, reduction="prune", symmetry=False)
    merged, pruned = (r(frames.received, STANDARD) for r in (hj.BeliefPropagation(), talk))
    assert 1.5 * log_loss(merged, frames) < log_loss(pruned, frames) < 0.02


def random_link(rng):
    return hj.Link.from_db(
        snr_db=rng.choice([-20, 80, rng.uniform(-20, 80)]),
        sir_db=rng.choice([-40, 60, rng.uniform(-40, 60), rng.uniform(-10, 10), None]),
        correlation=rng.choice([0, 1, rng.uniform(), *(1 - 10 ** rng.uniform(-6, -1, 3))]),
        antennas=rng.choice([1, 2, 3, 8]),
        pilot_period=rng.choice([2, 4, 7]),
    )


@pytest.mark.parametrize("seed", range(40))
def test_default_agrees_with_a_careful_run_over_the_whole_range(seed):
    rng = np.random.default_rng(seed)
    link = random_link(rng)
    frames = hj.simulate(link, 32, rng.choice([1, 2, 5, 24, 100]), rng)
    default, best = (r(frames.received, link) for r in (hj.BeliefPropagation(), CONVERGED))
    for name in ("llr", "channel", "channel_variance", "interference", "log_likelihood"):
        assert np.isfinite(getattr(default, name)).all(), name
    assert (default.channel_variance > 0).all()
    # The excess error over the careful run's own, and the shift in each bit's probability.
    assert np.mean(abs(default.channel - best.channel) ** 2) < 0.05 * best.channel_variance.mean()
    shift = abs(np.tanh(default.llr / 2) - np.tanh(best.llr / 2)) / 2
    assert shift.sum() <= 0.02 * shift.size


def test_correlation_zero_gives_zero_llrs():
    link = hj.Link.from_db(20, 3, correlation=0, antennas=2)
    y = hj.simulate(link, 20, 50, rng=6).received
    for receiver in (hj.BeliefPropagation(), hj.LinearReceiver()):
        np.testing.assert_allclose(receiver(y, link).llr, 0, atol=1e-5)
