"""Warm timings of entropy.rate, beside scoring a long sample with hmmlearn.

Run from the repository root: OMP_NUM_THREADS=1 python -m benchmarks.entropy_speed [SECTION ...]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import entropy
from tests.entropy.oracles import REFERENCE, channel_of, random_model, stationary


def timed(job, repeats=1):
    """The result, and the median of the seconds taken."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


def hmmlearn_error(transition, emission, truth, seconds):
    """The root-mean-square error of scoring a sample for `seconds`, with the sample drawn free.

    It is measured on 40 shorter samples and scaled by the square root of the time, because a few
    long ones would say little about the error's size.
    """
    model = CategoricalHMM(len(transition), implementation="scaling")
    model.transmat_, model.emissionprob_ = np.array(transition), np.array(emission)
    model.startprob_ = stationary(model.transmat_)
    rng, length, errors, spent = np.random.default_rng(0), 50_000, [], []
    states = rng.choice(len(transition), 40, p=model.startprob_)
    steps, emits, outputs = model.transmat_.cumsum(1), model.emissionprob_.cumsum(1), []
    for move, emit in rng.random((length, 2, 40, 1)):
        outputs.append((emits[states, :-1] < emit).sum(axis=1))
        states = (steps[states, :-1] < move).sum(axis=1)
    for sample in np.array(outputs).T:
        log_likelihood, taken = timed(partial(model.score, sample[:, None]))
        errors.append(-log_likelihood / length / np.log(2) - truth)
        spent.append(taken)
    return np.sqrt(np.mean(np.square(errors)) * np.median(spent) / seconds)


def two_states():
    channel = entropy.bsc(0.2)
    result, seconds = timed(lambda: entropy.rate(0.05, channel), 200)
    print(f"BSC 0.05, 0.2: {seconds * 1e3:.2f} ms, bracket {result.upper - result.lower:.1e}")
    error = hmmlearn_error(entropy.bsc(0.05), channel, result.value, 0.6)
    print(f"  hmmlearn after 0.6 s of scoring: error {error:.1e}")
    for digits in (30, 100):
        _, seconds = timed(partial(entropy.rate, 0.05, channel, digits=digits), 3)
        print(f"  {digits} proved digits: {seconds:.3f} s")


def reference():
    rows = []
    for case in REFERENCE:
        result, seconds = timed(partial(entropy.rate, case["transition"], channel_of(case)), 3)
        error = abs(result.value - case["entropy_rate_bits"])
        rows.append((result.method == "sampling", seconds, error, result.upper - result.lower))
    table = np.array(rows)
    for sampled, name in enumerate(["closed form or collocation", "sampling"]):
        group = table[table[:, 0] == sampled]
        _, seconds, error, width = group.max(axis=0)
        print(
            f"{len(group)} reference cases by {name}: at worst {seconds * 1e3:.0f} ms, "
            f"error {error:.0e}, bracket {width:.0e}"
        )


def many_states():
    rng = np.random.default_rng(2024)
    goals = (3, 1e-11, 0.2, 300), (4, 1e-9, 1, 30), (8, 1e-7, 5, 9), (64, 1e-7, 5, 3)
    for states, tolerance, limit, count in goals:
        seconds, widths = [], []
        for index in range(count):
            model = random_model(rng, states, (2, 4, 8)[index % 3], stay=0.95)
            result, taken = timed(partial(entropy.rate, *model, tolerance=tolerance))
            seconds.append(taken)
            widths.append(result.upper - result.lower)
        print(
            f"{count} models of {states} states, stay 0.95, tolerance {tolerance:g}: median "
            f"{np.median(seconds):.2f} s, slowest {max(seconds):.2f} s, widest {max(widths):.1e}, "
            f"{np.less(seconds, limit).sum()} under {limit} s"
        )


def eight_states():
    model = random_model(np.random.default_rng(8), 8, 8, stay=0.95)
    result, seconds = timed(partial(entropy.rate, *model))
    radius, error = (result.upper - result.lower) / 2, hmmlearn_error(*model, result.value, seconds)
    print(
        f"8 states, 8 outputs, {seconds:.1f} s each: our 99.9% radius {radius:.1e}, hmmlearn's "
        f"error {error:.1e}, {error / radius:,.0f} times as much"
    )


def commands():
    with tempfile.TemporaryDirectory() as folder:
        for line in (
            "--help",
            "bsc --epsilon 0.05 --delta 0.2",
            "awgn --epsilon 0.05 --snr-db 0",
            "isi --taps 1,-1 --snr-db 0",
            "figures --out figures",
        ):
            command = [sys.executable, "-m", "entropy", *line.split()]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            print(f"python -m entropy {line}: {timed(run, 3)[1]:.2f} s")


if __name__ == "__main__":
    sections = {f.__name__: f for f in (two_states, reference, many_states, eight_states, commands)}
    entropy.rate(0.1, entropy.awgn(0))  # loads what is imported on first use
    for name in sys.argv[1:] or sections:
        sections[name]()
