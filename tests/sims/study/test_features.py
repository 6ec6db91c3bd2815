"""Each feature of the simulator and the receivers, reached from a study."""

import math

import numpy as np
import pytest
from scipy import special

import hmmjoint as hj
from tests.sims.helpers import hold, run, study


def seen(link, **keys):
    """The arguments with which a receiver is called."""
    calls = []

    def spy(received, link, **priors):
        calls.append((received, link, priors))
        return np.zeros((len(received), link.desired.bits_in(received.shape[1])))

    run(study({"spy": {"function": spy, **keys}}, link, frames=256))
    return calls[0]


def lag_product(received, lag):
    return np.mean(received[:, lag::4] * received[:, :-lag:4].conj())


QUIET = {"snr_db": 60, "sir_db": None, "antennas": 8}


def test_each_user_has_its_own_constellation_and_pilots():
    desired = {"constellation": ["1", "1j", "-1j", "-1"], "preamble": [1, 0]}
    _, link, _ = seen({"desired": desired, "interferer": {"pilot_period": 5}})
    assert link.desired.constellation == hj.Constellation((1, 1j, -1j, -1))
    assert (link.desired.preamble, link.interferer.pilots) == ((1, 0), (1, 0, 0, 0, 0))


def test_jakes_fading_has_the_bessel_correlation():
    received, _, _ = seen(QUIET | {"correlation": None, "fading": "jakes", "doppler": 0.03})
    assert lag_product(received, 20) == pytest.approx(special.j0(2 * np.pi * 0.6), abs=0.03)


def test_a_carrier_offset_turns_the_channel():
    received, _, _ = seen(QUIET | {"carrier_offset": 0.01})
    assert np.angle(lag_product(received, 4)) == pytest.approx(2 * np.pi * 0.04, abs=0.01)


def test_impulses_and_missing_samples_come_at_their_rates():
    link = {"impulse_probability": 0.02, "impulse_db": 60, "missing_probability": 0.1}
    received, _, _ = seen(QUIET | link)
    assert received.mask.mean() == pytest.approx(0.1, abs=0.01)
    assert not received.data[received.mask].any()
    assert np.mean(abs(received) ** 2) == pytest.approx(0.02 * 1e6, rel=0.15)


def test_priors_are_honest_llrs_of_the_bits():
    def parrot(received, link, prior_llr, interferer_prior_llr):
        assert interferer_prior_llr.shape == (len(received), 200)
        return prior_llr

    link = {"prior_snr_db": 0, "interferer_prior_snr_db": 3}
    [row] = run(study({"parrot": parrot}, link, frames=1000)).rows
    assert row["ber"] == pytest.approx(special.erfc(1) / 2, rel=0.04)
    assert row["rate"] == pytest.approx(0.7215, abs=0.01)  # the capacity of BPSK at Es/N0 = 0 dB


def test_a_fitted_link_starts_from_the_assumed_one_and_finds_the_truth():
    _, link, _ = seen({"antennas": 2}, assume={"correlation": 0.5, "snr_db": 0}, fit_frames=100)
    assert link.desired.correlation == pytest.approx(0.99, abs=0.003)
    assert link.snr_db == pytest.approx(10, abs=0.7)


def test_a_mismatched_receiver_runs_whatever_scale_it_assumes():
    wrong = {"kind": "bp", "assume": {"desired": {"power": 1e-4}}}
    receivers = {"bp": "bp", "wrong": wrong, "genie": wrong | {"kind": "known_symbols"}}
    rows = run(study(receivers, frames=256)).compare(metric="log_loss")
    assert [row["difference_low"] > 0 for row in rows] == [True, True]


def test_the_information_rate_lies_above_what_llrs_achieve():
    receivers = {"I": "information_rate", "bp": "bp", "hold": hold}
    results = run(study(receivers, {"snr_db": 0, "sir_db": 3}, frames=1024))
    direct = hj.information_rate(hj.Link.from_db(0, 3), n_symbols=200, n_frames=1024, rng=1)
    assert results.rows[0]["rate"] == pytest.approx(direct.value, abs=6 * direct.standard_error)
    assert results.rows[0]["bit_errors"] is None
    assert [row["difference_high"] < 0 for row in results.compare()] == [True, True]


def test_a_coded_study_counts_message_bits_and_gains_from_iterating():
    receivers = {"bp": {"kind": "bp", "rounds": [1, 4]}, "hold": hold, "ideal": "known_channel"}
    link = {"snr_db": 3, "sir_db": 3}
    results = run(study(receivers, link, frames=512, code={"n": 192, "k": 96}))
    once, iterated, held, ideal = results.rows
    assert (once["bits"], once["n_symbols"], once["pilot_overhead"]) == (512 * 96, 256, 0.25)
    assert once["eb_n0_db"] == pytest.approx(once["es_n0_db"] - 10 * math.log10(0.5 * 0.75))
    assert ideal["fer"] < iterated["fer"] < once["fer"] < held["fer"]
    assert results.metrics == ["fer", "ber"]


def test_two_codes_of_one_size_are_told_apart():
    rows = run(study(code=[hj.LDPC.regular(96, 48, rng) for rng in (1, 2)], frames=200)).rows
    assert rows[0]["code"] != rows[1]["code"]
    assert rows[0]["bit_errors"] != rows[1]["bit_errors"]


def test_a_code_comes_from_a_file_or_an_object(tmp_path):
    code = hj.LDPC.regular(96, 48, rng=5)
    code.to_alist(tmp_path / "code.alist")
    ways = [{"alist": "code.alist"}, code, {"n": 96, "k": 48, "seed": 5}]
    rows = [run(study(code=way, frames=200, folder=tmp_path)).rows[0] for way in ways]
    assert rows[0]["bit_errors"] == rows[1]["bit_errors"] == rows[2]["bit_errors"] > 0
