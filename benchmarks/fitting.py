"""A fit to 50 frames of 200 symbols, at SIR 3 dB on 2 antennas: its SNR, and its CPU time."""

import itertools
import time

import hmmjoint as hj

LAWS = (hj.GaussMarkov(0.99), hj.Jakes(0.005), hj.Jakes(0.02), hj.Jakes(0.04))


def main():
    for constellation, law in itertools.product((hj.BPSK, hj.QPSK), LAWS):
        like = hj.Link.from_db(0, 0, antennas=2, constellation=constellation)
        found, seconds = [], []
        for snr_db in (25, 25, 15, 5):  # the first compiles
            link = hj.Link.from_db(snr_db, 3, fading=law, antennas=2, constellation=constellation)
            received = hj.simulate(link, 50, 200, rng=snr_db).received
            start = time.process_time()
            fit = hj.fit_link(received, like, workers=1)
            seconds.append(time.process_time() - start)
            is_open = "noise_variance" in fit.undetermined
            found.append("undetermined" if is_open else f"{fit.link.snr_db:.1f}")
        times = ", ".join(f"{each:.1f}" for each in seconds[1:])
        print(f"{constellation.name} {law}: 25, 15, 5 dB as {', '.join(found[1:])}, in {times} s")


if __name__ == "__main__":
    main()
