"""How well a link fitted to 100 frames detects, on the true model and on Jakes fading."""

import math
import time

from scipy.special import j0

import hmmjoint as hj

DOPPLER = 0.005


def ber(frames, link):
    return (hj.BeliefPropagation()(frames.received, link).bits != frames.bits).mean()


def fitted(link, **fading):
    received = hj.simulate(link, 100, 200, rng=1, **fading).received
    start = time.perf_counter()
    return hj.fit_link(received, like=link, workers=1).link, time.perf_counter() - start


def main():
    fitted(hj.Link.from_db(20, 3))  # compiles
    for sir_db in (-10, -5, 0, 5, 10, None):
        link = hj.Link.from_db(20, sir_db, antennas=2)
        (fit, seconds), frames = fitted(link), hj.simulate(link, 10_000, 200, rng=2)
        print(
            f"SIR {sir_db}: {ber(frames, fit) / ber(frames, link):.3f} of true in {seconds:.2f} s"
        )
    for snr_db in (5, 10, 15, 20):
        rule = hj.Link.from_db(snr_db, 3, doppler=DOPPLER, antennas=2)
        lag_one = hj.Link.from_db(snr_db, 3, correlation=j0(2 * math.pi * DOPPLER), antennas=2)
        frames = hj.simulate(rule, 30_000, 200, rng=2, fading=hj.Jakes(DOPPLER))
        links = {"fitted": fitted(rule, fading=hj.Jakes(DOPPLER))[0], "rule": rule, "J0": lag_one}
        rates = {name: ber(frames, link) for name, link in links.items()}
        rates["known channel"] = (hj.bounds.known_channel(frames, rule).bits != frames.bits).mean()
        print(f"Jakes, SNR {snr_db}:", ", ".join(f"{k} {v:.2e}" for k, v in rates.items()))


if __name__ == "__main__":
    main()
