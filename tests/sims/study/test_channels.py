"""A user's own channel, and receivers that ask for the true frames."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import hmmjoint as hj
from tests.sims.helpers import counts, hold, run, study, write_study

CHANNELS = """
    def noisier(frames, link, rng, level=0.0):
        return frames.received + level * rng.normal(size=frames.received.shape)

    class Noisier:
        def __init__(self, level):
            self.level = level

        def __call__(self, frames, link, rng):
            return noisier(frames, link, rng, self.level)
"""


def errors(results):
    return [row["bit_errors"] for row in results.rows]


def test_a_channel_is_swept_and_seeded_on_the_same_frames(tmp_path):
    def with_channel(entry, **options):
        link = f"snr_db = 10\nchannel = {entry}"
        return run(write_study(tmp_path, 'a = "mine:hold"', link=link, plugin=CHANNELS), **options)

    swept = with_channel('{ function = "mine:noisier", level = [0, 1] }')
    assert [row["channel.level"] for row in swept.rows] == [0, 1]
    assert errors(swept)[0] < errors(swept)[1]
    assert errors(
        with_channel('{ factory = "mine:Noisier", level = [0, 1] }', workers=2)
    ) == errors(swept)
    assert errors(with_channel('[{}, "mine:noisier"]')) == errors(swept)[:1] * 2


def test_new_frames_change_what_genies_know_and_what_is_scored():
    def steady(frames, link, rng):
        noise = frames.received - frames.channel * frames.symbols[..., None]
        channel = np.full_like(frames.channel, 0.5j)
        return replace(
            frames, received=channel * frames.symbols[..., None] + noise, channel=channel
        )

    def guess(received, link):
        return hj.Posterior(hold(received, link), channel=np.full_like(received, 0.5j))

    receivers = {"ideal": "known_channel", "guess": guess}
    ideal, guessed = run(study(receivers, {"sir_db": None, "channel": steady}, frames=1000)).rows
    assert ideal["ber"] == pytest.approx(special.erfc(math.sqrt(2.5)) / 2, rel=0.1)
    assert guessed["channel_mse"] == 0


def test_a_channels_mask_joins_that_of_the_link():
    def first_lost(frames, link, rng):
        received = np.ma.masked_array(frames.received)
        received[:, 0] = np.ma.masked
        return received

    def spy(received, link):
        assert received.mask[:, 0].all()
        assert received.mask[:, 1:].mean() == pytest.approx(0.5, abs=0.05)
        return hold(received.filled(0), link)

    link = {"channel": first_lost, "missing_probability": 0.5}
    assert run(study({"spy": spy}, link, frames=50)).complete


@pytest.mark.usefixtures("no_exports")
def test_an_edited_channel_and_its_data_are_noticed(tmp_path):
    link, found = 'snr_db = 10\nchannel = { function = "mine:turn", table = "gain.txt" }', []
    for sign, gain in ("+", 1), ("-", 1), ("-", -1):
        plugin = f"""
            def turn(frames, link, rng, table):
                frames.received[:, ::4] *= {sign}np.loadtxt(table)
                return frames
        """
        path = write_study(tmp_path, 'a = "mine:hold"', link=link, plugin=plugin)
        (tmp_path / "gain.txt").write_text(str(gain))
        found.append(run(path, tmp_path / "out").rows[0]["ber"])
    assert found == pytest.approx([found[0], 1 - found[0], found[0]])


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (lambda frames, link, rng: None, "samples must have shape .* got NoneType"),
        (lambda frames, link, rng: frames.received[..., 0], r"shape \(256, 200, 1\)"),
        (lambda frames, link, rng: frames.received * np.nan, "NaN in its samples"),
        (lambda frames, link, rng: replace(frames, channel=frames.symbols), "its channel must"),
        (lambda frames, link, rng: replace(frames, users=frames.users[:1]), "link's 2 users"),
        (lambda frames, link, rng: 1 / 0, r"ZeroDivisionError.*test_channels.py, line"),
        (lambda frames: frames, r"cannot be called with \(frames, link, rng\)"),
        ({"function": lambda frames, link, rng, level: 0, "levle": 1}, "did you mean 'level'"),
        ({"fuction": "a:b"}, "did you mean 'function'"),
        ("no_such_module:clip", "No module named"),
    ],
)
def test_a_faulty_channel_is_named(channel, message):
    with pytest.raises((TypeError, ValueError), match=f"channel.*{message}"):
        run(study(link={"channel": channel}, frames=10))


def test_a_receiver_that_declares_frames_is_a_genie_and_cannot_spoil_them():
    def by_keyword(received, link, frames):
        output = hj.bounds.known_channel(frames, link)
        frames.bits[:], frames.channel[:] = 0, 0
        return output

    class First:
        def __call__(self, frames, link):
            return hj.bounds.known_channel(frames, link)

    receivers = {"a": by_keyword, "b": First, "c": "known_channel"}
    assert len(set(errors(run(study(receivers, frames=100))))) == 1


def test_an_option_called_frames_is_still_an_option():
    def detect(received, link, frames):
        return hold(received, link, gain=frames)

    given = run(study({"hold": {"function": detect, "frames": 1}}, frames=10))
    assert counts(given) == counts(run(study(frames=10)))
