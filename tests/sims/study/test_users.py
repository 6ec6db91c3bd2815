"""The general link in a study, and the metrics of each wanted user."""

import math

import numpy as np
import pytest
from scipy import special

import hmmjoint as hj
import sims
from sims._study.study import design
from tests.sims.helpers import hold, run, study

THREE_USERS = {
    "sir_db": 3,
    "interferer": {"constellation": "gaussian"},
    "interferers": {"far": {"sir_db": 6, "constellation": "qpsk", "pilots": [0, 1]}},
}


def flipping(frames, link, sureness=2.0):
    """Of every frame's bits, it gets one wrong for user 0, and the first two for the last user."""
    beliefs = [hj.UserPosterior() for _ in frames.users]
    for k, n_wrong in ((-1, 2), (0, 1)):
        llr = sureness * (1.0 - 2 * frames.users[k].bits)
        llr[:, :n_wrong] *= -1
        beliefs[k] = hj.UserPosterior(llr, channel=frames.users[k].channel + 0.1)
    return hj.Posterior(users=beliefs)


def loss(n_wrong, n_bits, sureness=2.0):
    return (math.log1p(math.exp(-sureness)) + sureness * n_wrong / n_bits) / math.log(2)


def test_a_study_file_sweeps_all_of_the_general_link(tmp_path):
    (tmp_path / "study.toml").write_text("""
        receivers.ideal = "known_channel"
        [link]
        snr_db = 10
        sir_db = 3
        autoregression = [1.7, -0.8]
        desired = { k_db = [-inf, 10], pilots = [1, "silent", 0, 0] }
        interferer = { doppler = 0.02, frequency_offset = 0.003 }
        [link.interferers.far]
        sir_db = 6
        constellation = ["gaussian", "64qam"]
    """)
    links = [c.scenario.link for c in design(sims.Study.from_toml(tmp_path / "study.toml")).cases]
    law = hj.Autoregressive([1.7, -0.8])
    assert [(x.desired.fading, x.users[2].constellation) for x in links] == [
        (fading, constellation)
        for fading in (law, hj.Rician(10, law))
        for constellation in (hj.GAUSSIAN, hj.QAM64)
    ]
    assert links[0].interferer.fading == hj.Jakes(0.02)
    again = sims.Study(link=links[-1], receivers={"hold": hold})
    assert [case.scenario.link for case in design(again).cases] == links[-1:]


def test_a_doppler_is_one_jakes_channel_along_the_curve():
    link = {"correlation": None, "doppler": 0.01, "snr_db": [0, 20], "fading": [None, "jakes"]}
    laws = {user.fading for c in design(study(link=link)).cases for user in c.scenario.link.users}
    assert laws == {hj.Jakes(0.01)}


def test_plain_awgn():
    link = {"k_db": math.inf, "sir_db": None, "snr_db": 3}
    [row] = run(study({"ideal": "known_channel"}, link, frames=1000)).rows
    assert row["ber"] == pytest.approx(special.erfc(10**0.15) / 2, rel=0.07)


def test_each_user_with_pilots_is_scored_and_the_rates_add():
    results = run(study({"flipping": flipping, "hold": hold}, THREE_USERS, frames=20))
    row, alone = results.rows
    assert (row["ber"], row["interferers.far.ber"]) == pytest.approx((1 / 150, 2 / 200))
    assert (row["interferers.far.bits"], row["interferers.far.bit_errors"]) == (4000, 40)
    assert row["interferers.far.channel_mse"] == pytest.approx(0.01 * 10**0.6)
    assert row["sum_rate"] == pytest.approx(0.75 * (1 - loss(1, 150)) + 1 - loss(2, 200))
    assert math.isnan(alone["interferers.far.ber"]) and math.isnan(alone["sum_rate"])
    assert "interferer.ber" not in row
    assert results.metrics == ["ber", "interferers.far.ber", "sum_rate", "channel_mse"]


def test_a_user_whose_llrs_mislead_adds_nothing_to_the_sum_rate():
    receivers = {"a": {"function": flipping, "sureness": [2.0, 80.0]}}
    results = run(study(receivers, THREE_USERS, frames=20))
    modest, bold = (row["sum_rate"] for row in results.rows)
    assert bold == pytest.approx(0.75 * (1 - loss(1, 150, 80)))
    assert results.compare(metric="sum_rate")[0]["difference"] == pytest.approx(bold - modest)


def test_a_user_may_come_and_go_along_a_sweep_and_rule_the_stop(tmp_path):
    link = {"sir_db": None, "interferers": {"far": {"sir_db": [math.inf, 6], "pilot_period": 2}}}
    stop = {"metric": "interferers.far.ber", "max_errors": 600, "relative_error": 0}
    results = run(study({"flipping": flipping}, link, stop=stop), tmp_path)
    absent, present = results.rows
    assert (absent["frames"], present["frames"]) == (768, 512)
    assert absent["sum_rate"] == pytest.approx(absent["rate_per_channel_use"])
    assert (tmp_path / "interferers.far.ber.png").exists()
    assert sims.load(tmp_path).tables() == results.tables()


def test_bp_detects_an_interferer_with_pilots_as_well_as_its_twin():
    link = {"sir_db": 0, "antennas": 2, "interferer": {"pilots": [0, 0, 1, 0]}}
    [row] = run(study({"bp": "bp"}, link, frames=1000)).rows
    assert row["interferer.ber"] == pytest.approx(row["ber"], rel=0.25)
    assert np.isfinite(row["sum_rate_low"])
