"""Warm processor times of entropy's functions, beside scoring a long sample with hmmlearn.

Run from the repository root: OMP_NUM_THREADS=1 python -m benchmarks.entropy_speed [SECTION ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import entropy
from tests.entropy.oracles import REFERENCE, channel_of, random_model, stationary


def clock():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(job, repeats=1):
    """The result, and the median of the seconds taken."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = job()
        seconds.append(clock() - start)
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
    goals = (3, 1e-11, 0.2, 60), (4, 1e-9, 1, 30), (8, 1e-7, 5, 6), (64, 1e-7, 5, 3)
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


def plain_simulation(transition, emission, seconds, paths=256):
    """The width of a 99.9% interval from running the filter on many paths at once."""
    rng, law, start = np.random.default_rng(0), stationary(transition), clock()
    moves, emits = (
        (m.cumsum(1) + np.arange(len(m))[:, None]).ravel() for m in (transition, emission)
    )
    states, beliefs, logs = rng.choice(len(law), paths, p=law), law, []
    while clock() - start < seconds:
        states = moves.searchsorted(states + rng.random(paths)) % len(law)
        outputs = emits.searchsorted(states + rng.random(paths)) % emission.shape[1]
        beliefs = beliefs @ transition * emission[:, outputs].T
        logs.append(np.log2(scale := beliefs.sum(axis=1)))
        beliefs /= scale[:, None]
    return 2 * 3.3 * np.mean(logs, axis=0).std() / np.sqrt(paths)


def many_outputs():
    for stay in (0, 0.9):
        model = random_model(np.random.default_rng(0), 40, 10_000, stay)
        for effort in (0.01, 0.5):
            result, seconds = timed(partial(entropy.rate, *model, effort=effort))
            print(
                f"40 x 10,000, stay {stay}, effort {effort}: {seconds:.2f} s, bracket "
                f"{result.upper - result.lower:.1e}; plain {plain_simulation(*model, seconds):.1e}"
            )


def other_quantities():
    dicode, rng = entropy.isi_channel([1, -1], 0), np.random.default_rng(0)
    pair = (0.2, entropy.bsc(0.1)), (0.3, entropy.bsc(0.2))
    larger = [random_model(rng, 4, 3, stay=0.8) for _ in range(2)]
    jobs = {
        "Ising channel": partial(entropy.information_rate, entropy.ising_channel()),
        **{f"dicode, order {k}": partial(entropy.best_markov_input, dicode, k) for k in (1, 2, 4)},
        "relative rate, 2 states": partial(entropy.relative_rate, *pair),
        "relative rate, 4 states": partial(entropy.relative_rate, *larger),
        "errors, 2 states": lambda: entropy.decision_errors(0.05, entropy.bsc(0.2)).prediction,
        "errors, 4 states": lambda: entropy.decision_errors(*larger[0]).prediction,
    }
    for name, job in jobs.items():
        result, seconds = timed(job)
        print(f"{name}: {result:.9f}, {seconds:.3f} s, bracket {result.upper - result.lower:.0e}")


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
            print(f"python -m entropy {line}: {timed(run)[1]:.2f} s")


if __name__ == "__main__":
    parts = (
        two_states,
        reference,
        many_states,
        eight_states,
        many_outputs,
        other_quantities,
        commands,
    )
    sections = {part.__name__: part for part in parts}
    entropy.rate(0.1, entropy.awgn(0))  # loads what is imported on first use
    for name in sys.argv[1:] or sections:
        sections[name]()
