"""What the Monte Carlo harness costs: against the bare detector, on more cores, and in memory.

    python benchmarks/harness.py [--symbols 2e8] [--memory 1e6 1e8]

Studies are timed as users run them, from the command line, start-up and figures included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hmmjoint as hj

LINK = {"snr_db": 20, "sir_db": 3, "correlation": 0.99, "antennas": 2, "pilot_period": 4}
N_SYMBOLS = 200


def bare_rate() -> float:
    """Symbols per second of the detector alone, on one core, at its best of five."""
    link, receiver = hj.Link.from_db(**LINK), hj.BeliefPropagation(workers=1)
    received = hj.simulate(link, 4096, N_SYMBOLS, rng=1).received
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        receiver(received, link)
        seconds.append(time.perf_counter() - start)
    return len(received) * N_SYMBOLS / min(seconds)


def run_study(symbols: float, workers: int) -> tuple[float, float]:
    """The seconds that a BP-only study takes, and the peak megabytes of its largest process."""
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
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=float, default=2e8, help="in each timed study")
    parser.add_argument("--memory", type=float, nargs="+", help="measure memory at these sizes")
    arguments = parser.parse_args()
    if arguments.memory:
        for symbols in arguments.memory:
            print(f"{symbols:.0e} symbols: {run_study(symbols, workers=1)[1]:.0f} MB at the peak")
        return
    bare = bare_rate()
    one, two = (arguments.symbols / run_study(arguments.symbols, n)[0] for n in (1, 2))
    print(f"bare detector:   {bare:12,.0f} symbols/s")
    print(f"study, 1 worker: {one:12,.0f} symbols/s, {one / bare:.2f} of the bare detector")
    print(f"study, 2 workers:{two:12,.0f} symbols/s, {two / one:.2f} times one worker")


if __name__ == "__main__":
    main()
