"""Importance sampling: how often its intervals hold the truth, what it saves, and that it agrees.

python benchmarks/importance.py coverage | savings | spread | agreement | cost
"""

import argparse
import time

import numpy as np
from scipy import optimize, special

import hmmjoint as hj
import sims
from sims._study.importance import FadeSampler

RARE_LINKS = [
    {"antennas": 2, "correlation": 0.99, "snr_db": 20, "sir_db": 3},
    {"antennas": 4, "correlation": 0.99, "snr_db": 20, "sir_db": 3},
    {"antennas": 2, "correlation": 0.999, "snr_db": 35},
    {"antennas": 4, "correlation": 0.999, "snr_db": 20, "sir_db": 3},
]
REACHABLE_LINKS = [
    {"antennas": 2, "correlation": 0.99, "snr_db": 20, "sir_db": 3},
    {"antennas": 2, "doppler": 0.01, "snr_db": 20, "sir_db": 3, "constellation": "qpsk"},
    {"antennas": 4, "doppler": 0.005, "snr_db": 10, "sir_db": 3, "constellation": "qpsk"},
]


def rows_of(sampling: str | list[str] = "importance", **keys: object) -> list[dict]:
    return sims.run(sims.Study(sampling=sampling, **keys), workers=1, progress=False).rows


def margin(row: dict) -> float:
    return (row["ber_high"] - row["ber_low"]) / 2


def snr_db_for(ber: float, antennas: int) -> float:
    """Of BPSK on Rayleigh fading, with known channels."""

    def gap(snr_db: float) -> float:
        wrong = (1 - (1 + 10 ** (-snr_db / 10)) ** -0.5) / 2
        return np.log(special.betainc(antennas, antennas, wrong) / ber)

    return optimize.brentq(gap, -20, 120)


def coverage() -> None:
    cases = [(1e-4, 2, 0.99), (1e-6, 1, 1.0), (1e-8, 4, 0.999), (1e-10, 2, 0.0), (1e-10, 4, 0.99)]
    for ber, antennas, correlation in cases:
        link = {"antennas": antennas, "correlation": correlation}
        rows = rows_of(
            seed=range(200),
            n_symbols=20,
            link=link | {"snr_db": snr_db_for(ber, antennas)},
            receivers={"ideal": "known_channel"},
            stop={"relative_error": 0.2},
        )
        share = np.mean([row["ber_low"] <= ber <= row["ber_high"] for row in rows])
        mean, frames = (np.mean([row[name] for row in rows]) for name in ("ber", "frames"))
        print(f"{ber:.0e}, {link}: {share:.1%}, mean {mean / ber:.3f} of it, {frames:.0f} frames")


def savings() -> None:
    for link in RARE_LINKS:
        start = time.process_time()
        [row] = rows_of(link=link, receivers={"bp": "bp"}, stop={"max_frames": 200_000})
        print(
            f"{link}: BER {row['ber']:.2e} within {margin(row) / row['ber']:.0%},"
            f" {row['frames']:,} frames, {time.process_time() - start:.0f} CPU s,"
            f" {row['effective_frames'] / row['frames']:,.0f} times fewer than plain"
        )


def spread() -> None:
    """Of the saving on the hardest link, where a few heavy frames decide it."""
    stop = {"relative_error": 0, "max_frames": 20_000}
    rows = rows_of(seed=range(1, 10), link=RARE_LINKS[1], receivers={"bp": "bp"}, stop=stop)
    print("times fewer frames:", *sorted(round(r["effective_frames"] / r["frames"]) for r in rows))
    print("intervals:", *(f"[{row['ber_low']:.1e}, {row['ber_high']:.1e}]" for row in rows))


def agreement() -> None:
    for link in REACHABLE_LINKS:
        rows = rows_of(
            ["plain", "importance"],
            link=link,
            receivers={"bp": "bp", "irc": "irc"},
            stop={"relative_error": 0.1, "max_frames": 10_000},
        )
        for pair in zip(rows[:2], rows[2:], strict=True):
            both = (f"{row['sampling']} {row['ber']:.2e} +- {margin(row):.1e}" for row in pair)
            print(f"{link}, {pair[0]['receiver']}:", *both)


def cost() -> None:
    """Of forcing and weighting a frame of the standard link, with larger constellations too."""
    for constellation, n_frames in ((hj.BPSK, 2048), (hj.QAM16, 256), (hj.QAM64, 64)):
        link = hj.Link.from_db(snr_db=20, sir_db=3, antennas=2, constellation=constellation)
        sampler = FadeSampler(link, 200, wanted=[0], carrier_offset=0)
        frames = hj.simulate(link, n_frames, 200, rng=1)
        start = time.process_time()
        sampler.force(frames, np.random.default_rng(2))
        seconds = (time.process_time() - start) / n_frames
        print(f"{len(constellation.points)} points: {1e3 * seconds:.2g} ms a frame")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, savings, spread, agreement, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
