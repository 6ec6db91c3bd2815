"""Three channels that the link does not model: phase noise, a late interferer, correlated antennas.

A channel is called on frames already drawn from the link. It returns the received samples, or new
Frames if the true channels change too, so that genies and the channel's MSE follow them.
"""

from dataclasses import replace

import numpy as np

import hmmjoint as hj
import sims


def phase_noise(frames, link, rng, degrees):
    """The receiver's oscillator wanders by `degrees` a symbol, which turns every channel."""
    steps = rng.normal(0, np.radians(degrees), frames.symbols.shape)
    turn = np.exp(1j * steps.cumsum(axis=1))[..., None]
    users = [replace(user, channel=user.channel * turn) for user in frames.users]
    return hj.Frames(frames.received * turn, users=users)


def late_interferer(frames, link, rng, delay):
    """Its rectangular pulses come `delay` of a symbol late, so each sample holds parts of two."""
    interferer = frames.users[1]
    change = delay * (np.roll(interferer.symbols, 1, axis=1) - interferer.symbols)
    return frames.received + interferer.channel * change[..., None]


def correlated_antennas(frames, link, rng, neighbours):
    """Fading at antennas i and j correlates by `neighbours` ** |i - j|. The noise stays white."""
    index = np.arange(link.antennas)
    mixing = np.linalg.cholesky(neighbours ** abs(index[:, None] - index)).T
    received, users = frames.received, []
    for user in frames.users:
        users.append(replace(user, channel=user.channel @ mixing))
        received = received + (users[-1].channel - user.channel) * user.symbols[..., None]
    return hj.Frames(received, users=users)


for channel in (
    {"function": phase_noise, "degrees": [0, 10]},
    {"function": late_interferer, "delay": [0, 0.5]},
    {"function": correlated_antennas, "neighbours": [0, 0.9]},
):
    study = sims.Study(
        link={"snr_db": 15, "sir_db": 3, "antennas": 2, "channel": channel},
        receivers={"bp": "bp", "ideal": "known_channel"},
        stop={"max_frames": 512},
    )
    print(sims.run(study, workers=1, progress=False), end="\n\n")
