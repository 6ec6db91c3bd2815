"""Frame error rates on the standard link, after one round and iterated, on one core.

python benchmarks/coding_turbo.py CODE.alist [--snr 1] [--sir 3 0] [--frames 40000]
"""

import argparse
import time
from collections import Counter

import numpy as np
from coding_curves import BATCH_BITS, with_interval

import hmmjoint as hj

ROUNDS = (1, 5)


def measure(code, link, n_frames, rng):
    """Frame errors and seconds for each number of rounds, on the same frames."""
    batch, errors, seconds = max(BATCH_BITS // code.n, 1), Counter(), Counter()
    for first in range(0, n_frames, batch):
        message = rng.integers(2, size=(min(batch, n_frames - first), code.k))
        received = hj.simulate(link, bits=hj.TurboReceiver(code).encode(message), rng=rng).received
        for rounds in ROUNDS:
            start = time.process_time()
            bits = hj.TurboReceiver(code, rounds, workers=1)(received, link).bits
            seconds[rounds] += time.process_time() - start
            errors[rounds] += int((bits != message).any(axis=1).sum())
    return errors, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alist")
    parser.add_argument("--snr", type=float, default=1.0, metavar="DB")
    parser.add_argument("--sir", type=float, nargs="+", default=[3.0, 0.0], metavar="DB")
    parser.add_argument("--frames", type=int, default=40_000)
    options = parser.parse_args()
    code, rng, frames = hj.LDPC.from_alist(options.alist), np.random.default_rng(1), options.frames
    print(f"{code}, SNR {options.snr} dB, {frames} frames, 95% intervals\n")
    print("| SIR, dB | rounds | frame error rate | frames/s |\n|---|---|---|---|")
    for sir_db in options.sir:
        link = hj.Link.from_db(options.snr, sir_db, antennas=2)
        measure(code, link, 1000, rng)  # loads the compiled kernels
        errors, seconds = measure(code, link, frames, rng)
        for rounds in ROUNDS:
            rate, speed = with_interval(errors[rounds], frames), frames / seconds[rounds]
            print(f"| {sir_db:g} | {rounds} | {rate} | {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
