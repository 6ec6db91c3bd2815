"""The pilot check refuses what doesn't fit, and lets hard but sound recordings through."""

from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from hmmjoint._learning.checking import evidence
from hmmjoint._learning.checking.evidence import Mismatch
from hmmjoint._learning.checking.pilots import PilotCheck


def link_with(snr_db=20, sir_db=3, antennas=2, **options):
    return hj.Link.from_db(snr_db, sir_db, antennas=antennas, **options)


def with_known(desired, interferer):
    link = link_with(sir_db=-3)
    return replace(
        link,
        desired=replace(link.desired, **desired),
        interferer=replace(link.interferer, **interferer),
    )


def draw(link, n_frames=40, n_symbols=200, rng=0, **options):
    return hj.simulate(link, n_frames, n_symbols, rng, **options).received


def check(received, link, known=False):
    """Holding the interference spares the time of choosing it."""
    fixed = ["interference", *known * ["fading", "snr_db", "sir_db"]]
    return hj.fit_link(received, link, fixed=fixed, max_symbols=4000).confirmed


STANDARD = link_with()
PREAMBLED = with_known({"preamble": (1, -1, 0, 0, 1j, 1, 1, 1)}, {"preamble": (0, 0, 1, 1)})
HARD = [STANDARD, link_with(snr_db=0), link_with(sir_db=-10)]


@pytest.mark.parametrize(
    "link",
    [
        *HARD,
        PREAMBLED,
        link_with(snr_db=-8),
        link_with(sir_db=-10, antennas=1),
        link_with(30, -20, correlation=0.999),
        link_with(80, None, antennas=1, correlation=1),
        link_with(correlation=0.9),
        link_with(pilot_period=16),
        link_with(sir_db=-10, constellation=hj.QPSK),
        link_with(30, 10, constellation=hj.QAM16),
        with_known({}, {"pilots": (0, 0, 1, 0)}),
        with_known({}, {"pilots": (1, 0, 0, 0, -1, 0, 0, 0)}),
        with_known({"pilots": (1, -1, 0, 0, 0, 0, 1j, 0, 0, 0)}, {}),
    ],
)
def test_sound_recordings_pass(link):
    assert check(draw(link), link)


def test_pilots_that_only_a_detector_can_see():
    link = link_with(30, -40, correlation=0.9999)
    received = draw(link, n_frames=8)
    assert check(received, link)
    with pytest.raises(Mismatch, match="no sign"):
        check(received[:, 1:], link)
    with pytest.raises(Mismatch, match="no sign"):
        check(received, link_with(pilot_period=2))
    with pytest.raises(Mismatch, match="symbol 4 should be data"):
        check(received, link_with(pilot_period=8))


def test_jakes_fading_impulses_gaps_and_a_slight_offset_pass():
    received = draw(STANDARD, fading=hj.Jakes(0.02), carrier_offset=0.002)
    received[:, 40] *= 1e4
    received[3, 50:120] = received[5] = 0
    assert check(received * 1e-30, STANDARD)


@pytest.mark.parametrize("antennas", [1, 2])
def test_frames_saved_as_columns_are_refused(antennas):
    link = link_with(antennas=antennas)
    with pytest.raises(Mismatch, match="--frame-length 200"):
        check(draw(link).swapaxes(0, 1), link)


def test_a_frame_sent_again_and_again_on_a_still_channel_passes():
    link = link_with(sir_db=None, correlation=1)
    bits = np.tile(np.random.default_rng(0).integers(2, size=150), 40)
    assert check(hj.simulate(link, bits=bits, rng=0).received.reshape(40, 200, 2), link)


def test_data_padded_with_zeros_passes():
    bits = np.random.default_rng(0).integers(2, size=(100, 150))
    bits[:, 90:] = 0
    assert check(hj.simulate(STANDARD, bits=bits, rng=0).received, STANDARD)


@pytest.mark.parametrize("link", HARD)
@pytest.mark.parametrize(
    ("period", "cause"),
    [(2, "period 4"), (3, "period 4"), (6, "period 4"), (8, "symbol 4 should be data")],
)
def test_a_wrong_period(link, period, cause):
    with pytest.raises(Mismatch, match=cause):
        check(draw(link), link_with(pilot_period=period))


@pytest.mark.parametrize("link", HARD)
def test_a_wrong_offset_is_told_the_right_one(link):
    with pytest.raises(Mismatch, match="period 4 and starts at symbol 3"):
        check(draw(link)[:, 1:], link)


def test_a_missed_preamble():
    with pytest.raises(Mismatch, match="not what the link says"):
        check(draw(PREAMBLED, n_frames=200)[:, 8:], PREAMBLED)


@pytest.mark.parametrize(
    ("true", "claimed", "period"), [(2, 1, 4), (2, 3, 4), (2, 4, 4), (1, 2, 5)]
)
def test_a_wrong_antenna_count(true, claimed, period):
    stream = draw(link_with(antennas=true, pilot_period=period), 1, 12000)
    with pytest.raises(Mismatch, match="antennas"):
        check(stream.reshape(-1, claimed), link_with(antennas=claimed, pilot_period=period))


@pytest.mark.parametrize("n_symbols", [201, 202])
def test_frames_read_as_one_stream(n_symbols):
    with pytest.raises(Mismatch, match="--frame-length"):
        check(draw(STANDARD, n_symbols=n_symbols).reshape(-1, 2), STANDARD)


def test_a_sample_dropped_late_in_a_long_recording(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_SAMPLES", 2**14)
    (stream,) = draw(STANDARD, 1, 50_000)
    assert check(stream, STANDARD)
    with pytest.raises(Mismatch, match="dropped samples"):
        check(np.delete(stream, 40_000, axis=0), STANDARD)


@pytest.mark.parametrize("delay", range(1, 9))
def test_a_block_of_pilots_tells_an_echo_from_dropped_samples_whatever_its_sidelobes(delay):
    block = np.random.default_rng(0).choice([1, -1], 16)
    link = link_with(sir_db=6, antennas=1, correlation=0.9999)
    link = replace(link, desired=replace(link.desired, pilots=[*block, *[0] * 16]))
    frames = hj.simulate(link, 100, 256, rng=0)
    echo = np.roll(frames.symbols, delay, axis=1) - frames.interferer_symbols
    PilotCheck(frames.received + frames.interferer_channel * echo[..., None], link)
    moved = np.concatenate([frames.received[:70], np.roll(frames.received[70:], delay, axis=1)])
    with pytest.raises(Mismatch, match="dropped samples"):
        PilotCheck(moved, link)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("mean", [0, 10])
def test_noise_and_a_bare_carrier(known, mean):
    noise = np.random.default_rng(0).normal(size=(10, 200, 4)).view(complex)
    with pytest.raises(Mismatch, match="no sign of them"):
        check(mean + noise, STANDARD, known)


@pytest.mark.parametrize("n_symbols", [12, 24])
def test_too_short_a_recording_passes_only_with_a_known_link(n_symbols):
    received = draw(STANDARD, 1, n_symbols)
    assert check(received, STANDARD, known=True) is False
    with pytest.raises(Mismatch, match="Too short"):
        check(received, STANDARD)


@pytest.mark.parametrize(
    ("sent", "claimed"),
    [(hj.BPSK, hj.QPSK), (hj.QPSK, hj.BPSK), (hj.PSK8, hj.QPSK), (hj.QAM16, hj.QPSK)],
)
def test_a_wrong_constellation_is_named(sent, claimed):
    link = link_with(constellation=sent)
    received = draw(replace(link, interferer=STANDARD.interferer))
    like = replace(link_with(constellation=claimed), interferer=STANDARD.interferer)
    with pytest.raises(
        ValueError, match=f"constellation.* look like {sent.name}, not {claimed.name}"
    ):
        check(received, like)


def test_the_public_check_passes_a_true_link_at_any_scale_and_refuses_a_shift():
    received = draw(STANDARD)
    assert hj.check(1e-3 * received, STANDARD) is None
    with pytest.raises(ValueError, match="starts at symbol 3"):
        hj.check(received[:, 1:], STANDARD)


@pytest.mark.parametrize(
    ("true", "cause"),
    [
        (replace(STANDARD, dc_offset=(1, 1)), "a DC offset"),
        (with_known({"frequency_offset": 0.11}, {}), r"frequency offset of \+0.11"),
    ],
)
def test_the_public_check_names_what_a_link_lacks(true, cause):
    with pytest.raises(ValueError, match=cause):
        hj.check(draw(true), STANDARD)


def test_held_out_pilots_expose_a_link_that_is_too_sure():
    link = link_with(20, None)
    signs = np.random.default_rng(0).choice([1, -1], (40, 200, 1), p=[0.85, 0.15])
    with pytest.raises(ValueError, match="told that some pilots are data"):
        check(draw(link) * signs, link, known=True)


def test_scores_without_pilots_are_standard_normal():
    """The thresholds rest on this, for every weighting, with a strong interferer too."""
    link = link_with(sir_db=-10)
    scores = [
        [evidence.score(view.pilot_products.real) for view in evidence.views(frame[None], link)]
        for frame in draw(link_with(sir_db=-10, pilot_period=None), n_frames=400)
    ]
    np.testing.assert_allclose(np.mean(scores, axis=0), 0, atol=4 / np.sqrt(400))
    np.testing.assert_allclose(np.std(scores, axis=0), 1, atol=4 / np.sqrt(2 * 400))
