"""Weighted estimates against closed forms, and against plain sampling."""

import math

import numpy as np
import pytest
from scipy import special

import hmmjoint as hj
from sims._study.study import design
from tests.sims.helpers import counts, hold, run, study


def forced(receivers=None, link=None, **keys):
    return study(receivers or {"ideal": "known_channel"}, link, sampling="importance", **keys)


def diversity_ber(snr_db, antennas):
    """Of BPSK on Rayleigh fading, with maximal-ratio combining."""
    return special.betainc(antennas, antennas, (1 - (1 + 10 ** (-snr_db / 10)) ** -0.5) / 2)


def agree(row, truth, metric="ber"):
    """Within twice the 95% margin, and that margin is tight."""
    margin = (row[f"{metric}_high"] - row[f"{metric}_low"]) / 2
    return abs(row[metric] - truth) < 2 * margin < 0.7 * truth


def alike(plain, weighted, metric="ber"):
    margins = [(row[f"{metric}_high"] - row[f"{metric}_low"]) / 2 for row in (plain, weighted)]
    return abs(plain[metric] - weighted[metric]) < 2 * math.hypot(*margins) < plain[metric] / 2


@pytest.mark.parametrize(
    ("antennas", "snr_db", "law"),
    [
        (1, 94, {"correlation": 0.9}),
        (2, 18, {"correlation": 0}),
        (2, 45, {"correlation": 1.0}),
        (4, 22, {"correlation": None, "doppler": 0.05, "frequency_offset": 0.1}),
        (3, 25, {"correlation": None, "autoregression": [1.7, -0.8], "carrier_offset": -0.2}),
        (16, 4, {}),
    ],
)
def test_rare_errors_match_the_diversity_formula(antennas, snr_db, law):
    link = {"antennas": antennas, "snr_db": snr_db, "sir_db": None} | law
    [row] = run(forced(link=link, n_symbols=24, frames=4096)).rows
    assert agree(row, diversity_ber(snr_db, antennas))


def test_intervals_cover_the_formula_at_a_ber_of_1e_10():
    link = {"antennas": 2, "snr_db": 46.4, "sir_db": None}
    rows = run(forced(link=link, n_symbols=12, seed=range(200), frames=2080)).rows
    truth = diversity_ber(46.4, 2)
    assert np.mean([row["ber_low"] <= truth <= row["ber_high"] for row in rows]) >= 0.93
    estimates = np.array([row["ber"] for row in rows])
    assert estimates.mean() == pytest.approx(truth, abs=4 * estimates.std() / math.sqrt(200))


def test_16qam_matches_its_formula():
    link = {"antennas": 3, "snr_db": 35, "sir_db": None, "constellation": "16qam"}
    [row] = run(forced(link=link, n_symbols=24, frames=4096)).rows
    tails = [diversity_ber(35 + 10 * math.log10(d**2 / 10), 3) for d in (1, 3, 5)]
    assert agree(row, np.dot([3, 2, -1], tails) / 4)


@pytest.mark.parametrize("constellation", ["gaussian", "qpsk"])
def test_a_zero_forcing_genie_loses_one_order_of_diversity(constellation):
    def zero_forcing(frames, link):
        channels = np.stack([user.channel for user in frames.users], axis=-1)
        symbols = np.linalg.pinv(channels) @ frames.received[..., None]
        return symbols[:, link.desired.data_mask(12), 0, 0].real

    link = {"antennas": 3, "snr_db": 35, "sir_db": 0}
    link["interferer"] = {"constellation": constellation}
    [row] = run(forced({"zf": zero_forcing}, link, n_symbols=12, frames=49_920)).rows
    assert agree(row, diversity_ber(35, 2))


def test_the_weights_restore_every_moment_of_a_general_link():
    link = {"antennas": 3, "snr_db": 15, "correlation": None, "doppler": 0.03}
    link |= {"constellation": "qpsk", "carrier_offset": 0.02}
    link["interferer"] = {"pilots": [0, 1, "silent"], "correlation": 0.9, "frequency_offset": 0.1}
    link["interferers"] = {"far": {"sir_db": 6, "constellation": "gaussian"}}
    scenario = design(forced({"hold": hold}, link, n_symbols=8)).cases[0].scenario
    batches = [scenario.block(index) for index in range(6)]
    weights = np.concatenate([batch.weights for batch in batches])

    def gaussians(frames):
        signal = sum(user.channel * user.symbols[..., None] for user in frames.users)
        parts = [*(user.channel for user in frames.users), frames.received - signal]
        return np.concatenate(parts, axis=1)[..., 0]

    lags = np.subtract.outer(np.arange(8), np.arange(8))
    turn, expected = np.exp(2j * np.pi * 0.02 * lags), np.eye(32, dtype=complex) * 10**-1.5
    for k, user in enumerate(scenario.link.users):
        expected[8 * k : 8 * k + 8, 8 * k : 8 * k + 8] = user.autocorrelation(lags) * turn
    scale = np.sqrt(np.diag(expected).real)
    x = np.concatenate([gaussians(batch.frames) for batch in batches]) / scale
    found = (weights * x.T) @ x.conj() / len(x)
    assert weights.max() <= 10
    assert weights.mean() == pytest.approx(1, abs=0.03)
    assert abs(found - expected / np.outer(scale, scale)).max() < 0.07
    assert np.mean(abs(x[:, :8]) ** 2) < 0.8


def test_the_weights_undo_forced_runs_of_symbols():
    link = {"antennas": 2, "sir_db": 0, "desired": {"pilots": [1, 0, 0, "1j", 0, 0]}}
    scenario = design(forced({"hold": hold}, link, n_symbols=6)).cases[0].scenario
    batches = [scenario.block(index) for index in range(6)]
    weights = np.concatenate([batch.weights for batch in batches])
    products = np.concatenate([b.frames.symbols * b.frames.interferer_symbols for b in batches])
    unbroken = abs(products[:, [0, 1, 2, 4, 5]].sum(axis=1)) == 5
    assert unbroken.mean() > 0.1
    assert np.mean(weights * unbroken) == pytest.approx(1 / 16, rel=0.08)
    frames, interferer = batches[0].frames, scenario.link.interferer
    assert (interferer.modulate(frames.interferer_bits, 6) == frames.interferer_symbols).all()


def test_every_metric_of_bp_agrees_with_plain_sampling():
    link = {"antennas": 2, "snr_db": 15, "sir_db": 3, "interferer": {"pilots": [0, 0, 1, 0]}}
    both = study({"bp": "bp"}, link, sampling=["plain", "importance"], n_symbols=40, frames=10_000)
    results = run(both)
    plain, weighted = results.rows
    for metric in ("ber", "fer", "interferer.ber", "channel_mse", "log_loss", "sum_rate"):
        assert alike(plain, weighted, metric)
    assert plain["effective_frames"] == plain["frames"] < weighted["effective_frames"]
    assert "effective_frames" in results.tables()


def test_irc_on_qpsk_and_jakes_fading_agrees_with_plain_sampling():
    link = {"antennas": 2, "snr_db": 20, "correlation": None, "doppler": 0.01}
    keys = {"sampling": ["plain", "importance"], "n_symbols": 40, "frames": 8000}
    assert alike(*run(study({"irc": "irc"}, link | {"constellation": "qpsk"}, **keys)).rows)


def test_the_effective_frames_are_those_that_plain_sampling_would_need():
    link = {"antennas": 1, "snr_db": 60, "sir_db": None, "correlation": 0}
    [row] = run(forced(link=link, n_symbols=24, frames=4096)).rows
    margin = (row["ber_high"] - row["ber_low"]) / 2
    assert row["effective_frames"] == pytest.approx(1.96**2 * row["ber"] / 18 / margin**2, rel=0.1)


def test_a_paired_difference_is_that_of_the_weighted_rates():
    results = run(forced({"ideal": "known_channel", "hold": hold}, {"snr_db": 30}, frames=256))
    ideal, held = results.rows
    assert results.compare()[0]["difference"] == pytest.approx(held["ber"] - ideal["ber"])


def test_no_errors_allows_for_the_heaviest_weight():
    def oracle(frames, link):
        return 1.0 - 2 * frames.bits

    [row] = run(forced({"oracle": oracle}, frames=100)).rows
    assert (row["ber"], row["ber_high"]) == (0, pytest.approx(0.37))


@pytest.mark.usefixtures("no_exports")
def test_counts_do_not_depend_on_workers_or_history(tmp_path):
    link = {"snr_db": [20, 40]}
    run(forced({"hold": hold}, link, frames=300), tmp_path)
    whole = forced({"hold": hold}, link, frames=700)
    assert counts(run(whole, tmp_path, workers=2)) == counts(run(whole))


@pytest.mark.parametrize(
    ("link", "reason"),
    [
        ({"k_db": 10}, "line of sight is not Gaussian"),
        ({"break_probability": 0.01}, "break_probability"),
        ({"constellation": "64qam", "interferers": {"far": {"sir_db": 9}}}, "limit is 4,096"),
    ],
)
def test_where_it_cannot_apply_the_reason_is_given(link, reason):
    with pytest.raises(ValueError, match=f"importance.* does not apply: .*{reason}"):
        forced(link=link)


def test_a_channel_may_turn_the_fades_but_not_replace_them():
    def scaled(frames, link, rng, gain):
        users = [hj.UserFrames(u.bits, u.symbols, gain * u.channel) for u in frames.users]
        return hj.Frames(gain * frames.received, users=users)

    turned = run(forced(link={"channel": {"function": scaled, "gain": 1j}}, frames=50))
    assert turned.rows[0]["ber"] == run(forced(frames=50)).rows[0]["ber"]
    with pytest.raises(ValueError, match="replaces the fades"):
        run(forced(link={"channel": {"function": scaled, "gain": 2}}, frames=50))
