"""What the Monte Carlo harness costs: against the bare detector, on more cores, and in memory.

    python benchmarks/harness.py [--symbols 1e8] [--workers 2]

Studies are timed as users run them, from the command line, start-up and figures included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import hmmjoint as hj

LINK = {"snr_db": 20, "sir_db": 3, "correlation": 0.99, "antennas": 2, "pilot_period": 4}
N_SYMBOLS = 200


def bare_rate() -> float:
    """Symbols per CPU second of the detector alone, on one core, at its best of five."""
    link, receiver = hj.Link.from_db(**LINK), hj.BeliefPropagation(workers=1)
    received = hj.simulate(link, 4096, N_SYMBOLS, rng=1).received
    seconds = []
    for _ in range(5):
        start = time.process_time()
        receiver(received, link)
        seconds.append(time.process_time() - start)
    return len(received) * N_SYMBOLS / min(seconds)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # whole only with one worker, which runs in the command's own process
    megabytes: float  # at the peak of the largest process


def run_study(symbols: float, workers: int) -> Cost:
    """Of a study of BP alone."""
    lines = ["[link]", *(f"{key} = {value}" for key, value in LINK.items())]
    lines += ["[receivers]", 'bp = { kind = "bp" }']
    lines += ["[stop]", "relative_error = 0", f"max_frames = {symbols // N_SYMBOLS}"]
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text("\n".join(lines))
        command = [sys.executable, "-m", "sims", "run", study, "--out", folder]
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*command, "--workers", str(workers)], **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"the study failed with status {status}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Cost(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=float, default=1e8, help="in each timed study")
    parser.add_argument("--workers", type=int, default=1, help="also time this many")
    arguments = parser.parse_args()
    small, one = run_study(1e6, 1), run_study(arguments.symbols, 1)
    bare = bare_rate()  # only now, since a child inherits its parent's peak memory
    rate = arguments.symbols / one.cpu_seconds
    print(f"bare detector:   {bare:12,.0f} symbols per CPU second")
    print(f"study, 1 worker: {rate:12,.0f}, which is {rate / bare:.2f} of that")
    print(f"peak memory: {small.megabytes:.0f} MB for 1e6 symbols, {one.megabytes:.0f} MB for all")
    if arguments.workers > 1:
        many = run_study(arguments.symbols, arguments.workers)
        print(f"{arguments.workers} workers: {one.seconds / many.seconds:.2f} times one")


if __name__ == "__main__":
    main()
