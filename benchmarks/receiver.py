"""The receiver's speed per core against a scalar baseline, both timed in this run.

    python benchmarks/receiver.py PATH/TO/baseline_bp.py [CASE ...]

Each figure is the median over alternating calls, through the public interface with its defaults.
"""

import argparse
import runpy
import statistics
import time
from functools import partial

import hmmjoint as hj

STANDARD = {"snr_db": 20, "sir_db": 3, "correlation": 0.99, "antennas": 2, "pilot_period": 4}
CASES = {  # changes to the standard link, frames, symbols
    "standard": ({}, 2000, 200),
    "24 symbols": ({}, 16_000, 24),
    "4 antennas": ({"antennas": 4}, 2000, 200),
    "1 antenna": ({"antennas": 1}, 2000, 200),
    "8 antennas": ({"antennas": 8}, 1000, 200),
    "one frame": ({}, 1, 200),
    "pilot period 16": ({"pilot_period": 16}, 1000, 200),
    "correlation 1": ({"correlation": 1}, 1000, 200),
    "qpsk": ({"constellation": hj.QPSK}, 256, 200),
    "16-qam": ({"constellation": hj.QAM16}, 16, 200),
}


def seconds(call):
    """Per call, repeating short ones for long enough to time."""
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < 0.1:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def race(calls, rounds=5):
    for call in calls:
        call()
    times = [[seconds(call) for call in calls] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def against_baseline(baseline, changes, n_frames, n_symbols):
    """Symbols per second for ours and for the baseline, which always gets BPSK."""
    link = hj.Link.from_db(**STANDARD | changes)
    bpsk = hj.Link.from_db(**STANDARD | changes | {"constellation": hj.BPSK})
    ours = hj.simulate(link, n_frames, n_symbols, rng=1).received
    theirs = hj.simulate(bpsk, max(1, n_frames // 16), n_symbols, rng=1).received
    receiver, is_pilot = hj.BeliefPropagation(workers=1), ~link.desired.data_mask(n_symbols)
    model = link.desired.correlation, link.interferer.power, link.noise_variance
    times = race([lambda: receiver(ours, link), lambda: baseline(theirs, is_pilot, *model)])
    return [len(y) * n_symbols / t for y, t in zip((ours, theirs), times, strict=True)]


def two_cores():
    link = hj.Link.from_db(**STANDARD)
    y = hj.simulate(link, 10_000, 200, rng=1).received
    one, two = race([lambda n=n: hj.BeliefPropagation(workers=n)(y, link) for n in (1, 2)])
    print(f"two cores: {one / two:.2f} times one")


def long_frame():
    """The best of five calls: a virtual machine may take a second to supply the outputs' memory."""
    receiver = hj.BeliefPropagation(workers=1)
    for correlation in (0.99, 0.999):
        link = hj.Link.from_db(**STANDARD | {"correlation": correlation})
        y = hj.simulate(link, 1, 10**7, rng=1).received
        calls = [partial(receiver, shaped, link) for shaped in (y.reshape(-1, 200, 2), y)]
        batch, lone = (min(seconds(call) for _ in range(5)) for call in calls)
        print(f"one frame of 1e7, correlation {correlation}: {batch / lone:.2f} of the batch rate")


def main():
    others = {"two cores": two_cores, "long frame": long_frame}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline")
    parser.add_argument("cases", nargs="*", help=", ".join([*CASES, *others]))
    arguments = parser.parse_args()
    baseline = runpy.run_path(arguments.baseline)["detect"]
    for name in arguments.cases or [*CASES, *others]:
        if name in others:
            others[name]()
        else:
            ours, theirs = against_baseline(baseline, *CASES[name])
            print(f"{name:16} {ours:12,.0f} symbols/s {ours / theirs:6.2f} times {theirs:,.0f}")


if __name__ == "__main__":
    main()
