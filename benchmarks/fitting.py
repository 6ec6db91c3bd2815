"""A fit to 50 frames of 200 symbols, at SIR 3 dB on 2 antennas: its SNR, and its CPU time.

The interferer is like the desired user. A second one is QPSK, and 3 dB weaker again. Then come
the flawed recordings of `recordings.py` that have BPSK and two interferers.
"""

import itertools
import time
from dataclasses import replace
from statistics import median

from recordings import random_recording

import hmmjoint as hj

LAWS = (hj.GaussMarkov(0.99), hj.Jakes(0.005), hj.Jakes(0.02), hj.Jakes(0.04))
SNRS_DB = (25, 15, 5)
FIRST_SEED, N_FLAWED = 7000, 16


def true_link(snr_db, constellation, law, n_interferers):
    link = hj.Link.from_db(snr_db, 3, fading=law, antennas=2, constellation=constellation)
    second = hj.User(power=link.interferer.power / 2, fading=law, constellation=hj.QPSK)
    return replace(link, users=(*link.users, second)[: 1 + n_interferers])


def timed_fit(received, link):
    like = hj.Link.from_db(0, 0, antennas=link.antennas, constellation=link.desired.constellation)
    hj.fit_link(received, like, workers=1)  # it may compile
    start = time.process_time()
    return hj.fit_link(received, like, workers=1), time.process_time() - start


def measure(link, seed):
    fit, seconds = timed_fit(hj.simulate(link, 50, 200, rng=seed).received, link)
    is_open = "noise_variance" in fit.undetermined
    return "undetermined" if is_open else f"{fit.link.snr_db:.1f}", f"{seconds:.1f}"


def flawed_times():
    for each in map(random_recording, itertools.count(FIRST_SEED)):
        if len(each.link.users) == 3 and each.link.desired.constellation == hj.BPSK:
            yield timed_fit(each.received, each.link)[1]


def main():
    for n_interferers, constellation, law in itertools.product((1, 2), (hj.BPSK, hj.QPSK), LAWS):
        rows = [measure(true_link(snr, constellation, law, n_interferers), snr) for snr in SNRS_DB]
        found, seconds = map(", ".join, zip(*rows, strict=True))
        print(f"{constellation.name} {law}, {n_interferers} interferer(s): {found} dB, {seconds} s")
    times = list(itertools.islice(flawed_times(), N_FLAWED))
    print(f"{N_FLAWED} flawed recordings: median {median(times):.1f} s, longest {max(times):.1f} s")


if __name__ == "__main__":
    main()
