"""Frame error rates on AWGN, beside a curve from github.com/aff3ct/error_rate_references.

python benchmarks/coding_curves.py CODE.alist REFERENCE.txt [--down-to 1e-4] [--errors 200]
"""

import argparse
import re
from pathlib import Path

import numpy as np
from scipy import stats

import hmmjoint as hj

BATCH_BITS = 2**21


def awgn_frames(code, n_frames, eb_n0_db, rng):
    """Random messages, and the LLRs of their codewords after BPSK and white noise."""
    message = rng.integers(2, size=(n_frames, code.k), dtype=np.int8)
    mean = 4 * code.rate * 10 ** (eb_n0_db / 10)
    noise = np.sqrt(2 * mean) * rng.standard_normal((n_frames, code.n))
    return message, mean * (1 - 2 * code.encode(message)) + noise


def read_reference(path):
    """The decoder's iterations, and (Eb/N0, frames, frame errors) at each point."""
    text = Path(path).read_text()
    iterations = int(re.search(r"Num\. of iterations \(i\)\s*= (\d+)", text)[1])
    rows = [line.split("|") for line in text.splitlines() if re.match(r" +-?\d.*\|", line)]
    return iterations, [(float(db), int(frames), int(bad)) for _, db, frames, _, bad, *_ in rows]


def measure(code, eb_n0_db, iterations, n_frames, rng):
    """Frame errors among `n_frames`."""
    batch, errors = max(BATCH_BITS // code.n, 1), 0
    for start in range(0, n_frames, batch):
        message, llr = awgn_frames(code, min(batch, n_frames - start), eb_n0_db, rng)
        errors += int((code.decode(llr, iterations).bits != message).any(axis=1).sum())
    return errors


def with_interval(errors, frames):
    low, high = stats.binomtest(errors, frames).proportion_ci()
    return f"{errors / frames:.2e} ({low:.1e}, {high:.1e})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alist")
    parser.add_argument("reference")
    parser.add_argument("--down-to", type=float, default=1e-4, help="stop once below this rate")
    parser.add_argument("--errors", type=int, default=200, help="to expect at each point")
    options = parser.parse_args()
    code, rng = hj.LDPC.from_alist(options.alist), np.random.default_rng(1)
    iterations, points = read_reference(options.reference)
    print(f"{code}, {iterations} iterations at most, 95% intervals\n")
    print("| Eb/N0, dB | AFF3CT | hmmjoint | frames |\n|---|---|---|---|")
    for eb_n0_db, their_frames, their_errors in points:
        their_rate = their_errors / their_frames
        frames = max(round(options.errors / their_rate), 10_000)
        ours = with_interval(measure(code, eb_n0_db, iterations, frames, rng), frames)
        theirs = with_interval(their_errors, their_frames)
        print(f"| {eb_n0_db:.2f} | {theirs} | {ours} | {frames:,} |", flush=True)
        if their_rate < options.down_to:
            break


if __name__ == "__main__":
    main()
