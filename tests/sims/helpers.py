"""Cheap receivers and small studies for the tests."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

import sims

LINK = {"snr_db": 10, "sir_db": 10, "correlation": 0.99, "antennas": 1, "pilot_period": 4}
BLOCK = 256  # frames, at the default 200 symbols

PLUGIN = """
import numpy as np

def hold(received, link, gain=1.0):
    pilots = np.repeat(received[:, ::4], 4, axis=1)
    llr = gain * (pilots.conj() * received).real.sum(axis=-1)
    return llr[:, link.desired.data_mask(received.shape[1])]
"""


def hold(received, link, gain=1.0, every=4):
    """Take the last pilot for the channel."""
    pilots = np.repeat(received[:, ::every], every, axis=1)[:, : received.shape[1]]
    llr = gain * (pilots.conj() * received).real.sum(axis=-1)
    return llr[:, link.desired.data_mask(received.shape[1])]


def stale(received, link):
    return hold(received, link, every=8)


def study(receivers=None, link=None, frames=None, **keys):
    if frames is not None:
        keys["stop"] = {"relative_error": 0, "max_frames": frames}
    return sims.Study(link=LINK | (link or {}), receivers=receivers or {"hold": hold}, **keys)


def run(study, out=None, **options):
    return sims.run(study, out, **{"workers": 1, "progress": False} | options)


def counts(results):
    """Everything but the timings, in a form in which NaN equals itself."""
    return repr([{**row, "seconds_per_symbol": None} for row in results.rows])


def write_study(folder, receivers, stop="max_frames = 256", link="snr_db = 10", plugin=""):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(PLUGIN + textwrap.dedent(plugin))
    path = folder / "study.toml"
    path.write_text(f"[link]\n{link}\n[receivers]\n{receivers}\n[stop]\n{stop}\n")
    return path


def start(*arguments, **options):
    command = [sys.executable, "-m", "sims", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class Logged:
    """`hold`, noting in a file which process was given how many frames."""

    def __init__(self, log, pause=0.0):
        self.log, self.pause = Path(log), pause

    def __call__(self, received, link):
        with self.log.open("a") as file:
            file.write(f"{os.getpid()} {len(received)}\n")
        time.sleep(self.pause)
        return hold(received, link)

    def calls(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def frames(self):
        return sum(frames for _, frames in self.calls())
