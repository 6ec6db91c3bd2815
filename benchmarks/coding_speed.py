"""The decoder against the `ldpc` package, on one core and the same frames.

python benchmarks/coding_speed.py [CODE.alist] [--eb-n0 2 3] [--frames 4000]
"""

import argparse
import functools
import time
import timeit

import ldpc
import numpy as np
from coding_curves import awgn_frames
from scipy import sparse, special

import hmmjoint as hj

ITERATIONS = 50


def ours(code, llr):
    """The decided codewords, and the CPU seconds taken: a median, as the runs are short."""
    decode = functools.partial(code.decode, llr, ITERATIONS, workers=1)
    words = decode().llr < 0
    return words, np.median(timeit.repeat(decode, timer=time.process_time, number=1, repeat=5))


def peer(code, llr, schedule):
    """The same from `ldpc`, which finds the errors in hard decisions. Only `decode` is timed."""
    matrix = sparse.csr_matrix(code.matrix)
    decoder = ldpc.BpDecoder(
        matrix, error_rate=0.1, max_iter=ITERATIONS, bp_method="product_sum", schedule=schedule
    )
    words, seconds = llr < 0, 0.0
    for word, frame in zip(words, llr, strict=True):
        decoder.update_channel_probs(special.expit(-np.abs(frame)))
        syndrome = (matrix @ word % 2).astype(np.uint8)
        start = time.process_time()
        flips = decoder.decode(syndrome)
        seconds += time.process_time() - start
        word ^= flips.astype(bool)
    return words, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alist", nargs="?", help="by default, LDPC.regular(576, 288)")
    parser.add_argument("--eb-n0", type=float, nargs="+", default=[2.0, 3.0], metavar="DB")
    parser.add_argument("--frames", type=int, default=4000)
    options = parser.parse_args()
    code = hj.LDPC.from_alist(options.alist) if options.alist else hj.LDPC.regular(576, 288)
    print(f"{code}, {options.frames} frames, {ITERATIONS} iterations at most\n")
    print("| Eb/N0, dB | decoder | frame errors | message Mbit/s | time over ours |")
    print("|---|---|---|---|---|")
    for eb_n0_db in options.eb_n0:
        message, llr = awgn_frames(code, options.frames, eb_n0_db, np.random.default_rng(1))
        runs = {"hmmjoint": ours(code, llr)}
        runs |= {f"ldpc, {order}": peer(code, llr, order) for order in ("parallel", "serial")}
        for name, (words, seconds) in runs.items():
            errors = (words[:, code.message_positions] != message).any(axis=1).sum()
            speed, ratio = message.size / seconds / 1e6, seconds / runs["hmmjoint"][1]
            print(f"| {eb_n0_db} | {name} | {errors} | {speed:.3g} | {ratio:.0f} |")


if __name__ == "__main__":
    main()
