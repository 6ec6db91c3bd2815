"""Replay a measured channel: python examples/study_measured_trace.py [TRACE.npy]

The file holds complex gains shaped (symbols, antennas). With none, a simulated one stands in.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import hmmjoint as hj
import sims


class Replay:
    """Gives the desired user a stretch of the trace in each frame. Each worker loads it once."""

    def __init__(self, trace):
        gains = np.load(trace)
        self.gains = gains / np.sqrt(np.mean(abs(gains) ** 2))  # so that snr_db holds

    def __call__(self, frames, link, rng):
        n_frames, n_symbols = frames.symbols.shape
        # Starts come from rng, not from a cursor, since blocks are drawn in any order.
        starts = rng.integers(len(self.gains) - n_symbols + 1, size=(n_frames, 1))
        channel = np.sqrt(link.desired.power) * self.gains[starts + np.arange(n_symbols)]
        change = (channel - frames.channel) * frames.symbols[..., None]
        return replace(frames, received=frames.received + change, channel=channel)


def compare_on(trace):
    channel = {"factory": Replay, "trace": trace}  # naming the file makes it a dependency
    antennas = np.load(trace, mmap_mode="r").shape[1]
    study = sims.Study(
        link={"snr_db": [5, 15], "sir_db": 3, "antennas": antennas, "channel": channel},
        receivers={"bp": "bp", "ideal": "known_channel"},
        stop={"max_frames": 512},
    )
    print(sims.run(study, workers=1, progress=False))


if len(sys.argv) > 1:
    compare_on(sys.argv[1])
else:
    with tempfile.TemporaryDirectory() as folder:
        stand_in = hj.Link.from_db(0, fading=hj.Rician(3, hj.Jakes(0.005)), antennas=2)
        np.save(Path(folder, "trace.npy"), hj.simulate(stand_in, 1, 50_000, rng=1).channel[0])
        compare_on(Path(folder, "trace.npy"))
