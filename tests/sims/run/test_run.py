"""What a run counts, checked against the frames that a receiver was really given."""

import math

import numpy as np
import pytest
from scipy import stats

import hmmjoint as hj
from sims._study.study import design
from tests.sims.helpers import BLOCK, LINK, counts, hold, run, stale, study


def frames_of(of_study, n_frames):
    scenario = design(of_study).cases[0].scenario
    blocks = [scenario.block(index).frames for index in range(math.ceil(n_frames / BLOCK))]
    fields = {name: [vars(block)[name] for block in blocks] for name in vars(blocks[0])}
    del fields["others"]
    return hj.Frames(**{name: np.concatenate(a)[:n_frames] for name, a in fields.items()})


def errors_per_frame(receiver, frames):
    return ((receiver(frames.received, hj.Link.from_db(**LINK)) < 0) != frames.bits).sum(axis=1)


def test_metrics_follow_their_definitions():
    def with_channel(received, link):
        return hj.Posterior(hold(received, link, gain=3), channel=received / 2)

    strong = study({"a": with_channel}, {"desired": {"power": 4.0}, "antennas": 2}, frames=300)
    [row], frames = run(strong).rows, frames_of(strong, 300)
    llr = hold(frames.received, hj.Link.from_db(**LINK), gain=3)
    wrong = (llr < 0) != frames.bits
    loss = np.logaddexp(0, -llr * (1 - 2 * frames.bits)).mean() / np.log(2)
    assert (row["frames"], row["bits"]) == (300, 300 * 150)
    assert (row["bit_errors"], row["frame_errors"]) == (wrong.sum(), wrong.any(axis=1).sum())
    assert row["log_loss"] == pytest.approx(loss, rel=1e-6)
    assert row["rate_per_channel_use"] == pytest.approx((1 - loss) * 0.75, rel=1e-6)
    mse = np.mean(abs(frames.channel - frames.received / 2) ** 2) / 4
    assert row["channel_mse"] == pytest.approx(mse, rel=1e-6)


def test_pairs_are_compared_on_their_common_prefix():
    both = study({"hold": hold, "stale": stale}, stop={"max_errors": 30_000, "relative_error": 0})
    results = run(both)
    lengths = [row["frames"] for row in results.rows]
    assert lengths[0] > lengths[1]
    frames = frames_of(both, lengths[1])
    paired = stats.ttest_rel(*(errors_per_frame(r, frames) / 150 for r in (stale, hold)))
    [row] = results.compare()
    assert (row["receiver"], row["reference"], row["frames"]) == ("stale", "hold", lengths[1])
    limits = row["difference_low"], row["difference_high"]
    assert limits == pytest.approx(tuple(paired.confidence_interval()))


def test_a_receiver_stops_at_the_first_block_that_qualifies():
    limited = study(stop={"relative_error": 0, "max_errors": 20_000})
    [row] = run(limited).rows
    errors = errors_per_frame(hold, frames_of(limited, row["frames"]))
    assert errors[:-BLOCK].sum() < 20_000 <= errors.sum()
    assert row["stopped"] == "errors"


def test_a_rare_point_runs_longer_unless_receivers_stop_together():
    receivers, link = {"hold": hold, "ideal": "known_channel"}, {"snr_db": [0, 20]}
    rows = run(study(receivers, link)).rows
    assert rows[0]["frames"] < rows[2]["frames"] < rows[3]["frames"]
    assert all(row["ber_high"] - row["ber_low"] <= 0.2 * row["ber"] for row in rows)
    together = run(study(receivers, link, stop={"together": True})).rows
    assert together[2]["frames"] == together[3]["frames"] == rows[3]["frames"]


def test_min_frames_holds_off_the_other_limits():
    assert run(study(stop={"max_errors": 1, "min_frames": 600})).rows[0]["frames"] == 3 * BLOCK


def test_no_errors_gives_an_upper_bound():
    link = {"snr_db": 80, "sir_db": None, "correlation": 1.0, "antennas": 2}
    [row] = run(study(link=link, stop={"max_frames": 1000})).rows
    assert (row["ber"], row["ber_low"], row["ber_high"]) == (0, 0, pytest.approx(3.7e-3))


def test_a_point_does_not_depend_on_the_rest_of_the_study():
    def vandal(received, link):
        received *= 0
        return hold(received, link)

    wide = run(study({"vandal": vandal, "hold": hold}, {"snr_db": [0, 10]}, frames=300)).rows
    assert wide[3]["bit_errors"] == run(study(frames=300)).rows[0]["bit_errors"]


def test_counts_do_not_depend_on_the_workers():
    receivers = {
        "hold": hold,
        "stale": lambda y, link: stale(y, link),
        "bp": hj.BeliefPropagation(),
    }
    swept = study(receivers, {"snr_db": [0, 15]}, stop={"relative_error": 0.05})
    assert counts(run(swept, workers=3)) == counts(run(swept))


def test_bp_agrees_with_a_direct_call():
    direct = study({"bp": {"kind": "bp", "components": [2, 4]}}, frames=100)
    frames, link = frames_of(direct, 100), hj.Link.from_db(**LINK)
    for row in run(direct).rows:
        posterior = hj.BeliefPropagation(components=row["components"])(frames.received, link)
        assert row["bit_errors"] == (posterior.bits != frames.bits).sum()


def test_infinite_llrs_are_decisions():
    def hard(received, link):
        return np.copysign(np.inf, hold(received, link))

    results = run(study({"soft": hold, "hard": hard}, frames=100))
    soft, hard = results.rows
    assert (hard["bit_errors"], hard["log_loss"], hard["rate"]) == (soft["bit_errors"], np.inf, 0)
    assert results.compare(metric="log_loss")[0]["difference"] == np.inf
