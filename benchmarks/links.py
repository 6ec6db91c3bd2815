"""The BER of BP and its rivals on Jakes fading, with three users, and under unknown interference.

    python benchmarks/links.py

Unless a row says otherwise there are 2 antennas, the SIR is 3 dB, and every 4th of 200 symbols is a
pilot. All receivers see the same frames. "symbols" and "channel" are the genies that know those.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

import hmmjoint as hj


def jakes(constellation, doppler, snr_db, sir_db=3, antennas=2):
    settings = {"doppler": doppler, "antennas": antennas, "constellation": constellation}
    return hj.Link.from_db(snr_db, sir_db, **settings)


def three(link):
    return replace(link, users=[*link.users, replace(link.interferer, power=10**-0.6)])


def gaussian(link):
    return replace(link, interferer=replace(link.interferer, constellation=hj.GAUSSIAN))


def late(symbols, rng):
    return (symbols + np.roll(symbols, 1, axis=1)) / np.sqrt(2)


def bursty(symbols, rng):
    """On for a quarter of the time, in runs of 25 symbols, at the same mean power."""
    return 2 * symbols * np.repeat(rng.random((len(symbols), 8)) < 0.25, 25, axis=1)


SLOW = jakes(hj.QPSK, 0.005, 20)
ROWS = {  # the link, the frames, and what happens to the interferer's symbols unknown to BP
    "the standard link": (hj.Link.from_db(20, 3, antennas=2), 4096, None),
    "BPSK, 0.04, 15 dB": (jakes(hj.BPSK, 0.04, 15), 4096, None),
    "QPSK, 0.02, 20 dB": (jakes(hj.QPSK, 0.02, 20), 4096, None),
    "QPSK, 0.04, 22 dB": (jakes(hj.QPSK, 0.04, 22), 4096, None),
    "16-QAM, 0.01, 25 dB": (jakes(hj.QAM16, 0.01, 25), 512, None),
    "16-QAM alone, 1 antenna, 0.03, 35 dB": (jakes(hj.QAM16, 0.03, 35, None, 1), 1024, None),
    "three BPSK users, 0.01, 15 dB": (three(jakes(hj.BPSK, 0.01, 15)), 2048, None),
    "three QPSK users, 0.01, 20 dB": (three(jakes(hj.QPSK, 0.01, 20)), 512, None),
    "Gaussian, 0.005, 20 dB": (gaussian(SLOW), 512, None),
    "Gaussian, SIR 0 dB, 0.02, 20 dB": (gaussian(jakes(hj.QPSK, 0.02, 20, 0)), 128, None),
    "the same on 4 antennas, 12 dB": (gaussian(jakes(hj.QPSK, 0.02, 12, 0, 4)), 512, None),
    "QPSK half a symbol late, 0.005, 20 dB": (SLOW, 256, late),
    "QPSK a quarter of the time, 0.005, 20 dB": (SLOW, 256, bursty),
}
COLUMNS = "BP", "predicted", "symbols", "channel", "feedback", "IRC", "Wiener"


def error_rates(link, n_frames, change):
    rng = np.random.default_rng(1)
    frames = hj.simulate(link, n_frames, 200, rng)
    y = frames.received
    if change:
        sent = frames.interferer_symbols
        y = y + frames.interferer_channel * (change(sent, rng) - sent)[..., None]
        link = gaussian(link)
    posteriors = {
        "BP": hj.BeliefPropagation()(y, link),
        "feedback": hj.LinearReceiver(iterations=3)(y, link),
        "IRC": hj.IRCReceiver()(y, link),
        "Wiener": hj.LinearReceiver()(y, link),
    }
    if not change:
        posteriors["symbols"] = hj.bounds.known_symbols(frames, link)
        posteriors["channel"] = hj.bounds.known_channel(frames, link)
    rates = {name: np.mean(found.bits != frames.bits) for name, found in posteriors.items()}
    return rates | {"predicted": expit(-abs(posteriors["BP"].llr)).mean()}


def main():
    print(f"{'':42}", *(f"{name:>9}" for name in COLUMNS))
    for name, row in ROWS.items():
        rates = error_rates(*row)
        print(f"{name:42}", *(f"{rates.get(key, np.nan):9.1e}" for key in COLUMNS), flush=True)


if __name__ == "__main__":
    main()
