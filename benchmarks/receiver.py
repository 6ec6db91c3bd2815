"""The receiver's speed on one core, through the public calls with their defaults.

    python benchmarks/receiver.py [--release DIR] [--scalar FILE] [--irc FILE] [CASE ...]

DIR holds another release to time in the same run, such as that from `git worktree add DIR 33cae7f`.
The files hold yardsticks that are not part of this project. Rates are symbols a second of CPU time,
from the best of several calls.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np

import hmmjoint as hj

STANDARD = {"snr_db": 20, "sir_db": 3, "correlation": 0.99, "antennas": 2, "pilot_period": 4}
QPSK = {"constellation": hj.QPSK}
JAKES = QPSK | {"correlation": None, "doppler": 0.02}
GRAY = [3, 1, 5, 7, -3, -1, -5, -7]  # 0.1.0 has no 64-QAM of its own
QAM64 = hj.Constellation([complex(a, b) for a in GRAY for b in GRAY])
CASES = {  # changes to the standard link, frames, symbols
    "bpsk": ({}, 2048, 200),
    "qpsk": (QPSK, 256, 200),
    "8-psk": ({"constellation": hj.PSK8, "correlation": 0.999}, 128, 200),
    "16-qam": ({"constellation": hj.QAM16, "correlation": 0.999, "snr_db": 25}, 64, 200),
    "64-qam": ({"constellation": QAM64, "correlation": 0.9999, "snr_db": 35}, 16, 200),
    "jakes": (JAKES, 256, 200),
    "24 symbols": ({}, 8192, 24),
    "one frame": ({}, 1, 200),
    "1 antenna": ({"antennas": 1}, 1024, 200),
    "8 antennas": ({"antennas": 8}, 512, 200),
    "period 16": ({"pilot_period": 16}, 512, 200),
    "0 dB": ({"snr_db": 0}, 512, 200),
    "10 dB": ({"snr_db": 10}, 512, 200),
    "qpsk, 10 dB": (QPSK | {"snr_db": 10}, 64, 200),
    "static": ({"correlation": 1}, 1024, 200),
    "long frame": ({}, 1, 10**6),
}


def link_with(changes):
    return hj.Link.from_db(**STANDARD | changes)


def rate(call, n_symbols):
    """The best of up to 20 calls, of which the first may compile, and the last one's result."""
    times = []
    while sum(times[1:]) < 1 and sum(times) < 20 and len(times) < 20:
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return n_symbols / min(times), result


def detection(link, n_frames, n_symbols=200, receiver=None, **fading):
    """The rate, the BER and the log-loss in bits."""
    frames = hj.simulate(link, n_frames, n_symbols, rng=1, **fading)
    receiver = receiver or hj.BeliefPropagation(workers=1)
    receiver(frames.received[:1, :2], link)  # compile
    speed, posterior = rate(lambda: receiver(frames.received, link), n_frames * n_symbols)
    signed = posterior.llr * (1 - 2 * frames.bits)
    return speed, np.mean(signed < 0), np.logaddexp(0, -signed).mean() / np.log(2)


def case(name):
    changes, *size = CASES[name]
    fading = {"fading": hj.Jakes(changes["doppler"])} if "doppler" in changes else {}
    return detection(link_with(changes), *size, **fading)


def in_release(folder, name):
    command = [sys.executable, __file__, "--json", name]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folder}))


def show(name, speed, rest=""):
    print(f"{name:28} {speed:12,.0f} symbols/s  {rest}", flush=True)


def more_users():
    for constellation, count, n_frames in (hj.BPSK, 3, 256), (hj.QPSK, 3, 32), (hj.BPSK, 4, 64):
        link = link_with(JAKES | {"doppler": 0.01, "constellation": constellation})
        others = [replace(link.interferer, power=2.0**-k) for k in range(1, count)]
        speed, ber, _ = detection(replace(link, users=[link.desired, *others]), n_frames)
        show(f"{count} users, {constellation.name}", speed, f"BER {ber:.1e}")


def gaussian(path):
    link = link_with(JAKES | {"doppler": 0.005})
    link = replace(link, interferer=replace(link.interferer, constellation=hj.GAUSSIAN))
    theirs = np.nan
    if path:
        y, user = hj.simulate(link, 64, 200, rng=1).received, link.desired
        told = user.known_symbols(200), np.array(user.constellation.points)
        powers = user.fading.autocorrelation(np.arange(200)), link.interferer.power
        detect = runpy.run_path(path)["detect"]
        theirs, _ = rate(lambda: detect(y, *told, *powers, link.noise_variance), 64 * 200)
    for name, receiver in ("BP", hj.BeliefPropagation), ("IRC", hj.IRCReceiver):
        speed, ber, _ = detection(link, 256, receiver=receiver(workers=1))
        show(f"Gaussian interferer, {name}", speed, f"BER {ber:.1e}, {speed / theirs:.1f} x NumPy")


def scalar(path):
    link, detect = link_with({}), runpy.run_path(path)["detect"]
    for n_symbols in (200, 24):
        y = hj.simulate(link, 25_600 // n_symbols, n_symbols, rng=1).received
        model = ~link.desired.data_mask(n_symbols), 0.99, link.interferer.power, 0.01
        detect(y[:1], *model)  # compile
        theirs, _ = rate(lambda y=y, model=model: detect(y, *model), y.size / 2)
        ours, *_ = detection(link, 400_000 // n_symbols, n_symbols)
        show(f"scalar loop, {n_symbols} symbols", theirs, f"ours is {ours / theirs:.1f} times that")


def the_rest():
    link = link_with({})
    preamble = replace(link, desired=replace(link.desired, pilots=(), preamble=(1,) * 16))
    show("long frame, preamble only", detection(preamble, 1, 10**5)[0])
    talk = hj.BeliefPropagation(8, "prune", symmetry=False, workers=1)
    show("the talk's receiver", detection(link, 256, receiver=talk)[0])
    speed, _ = rate(lambda: hj.information_rate(link, n_frames=512, rng=1, workers=1), 512 * 200)
    show("information rate", speed)
    link = link_with(QPSK | {"snr_db": 8})
    turbo = hj.TurboReceiver(hj.LDPC.regular(576, 288), workers=1)
    y = hj.simulate(link, bits=turbo.encode(np.zeros((64, 288), int)), rng=1).received
    show("turbo, QPSK at 8 dB", rate(lambda: turbo(y, link), y.size / 2)[0])
    laws = hj.GaussMarkov(0.99), hj.Jakes(0.02), hj.Autoregressive([1.7, -0.8]), hj.Rician(6)
    for law in laws:
        link = link_with({"correlation": None, "fading": law})
        speed, _ = rate(lambda link=link: hj.simulate(link, 1024, 200, rng=1), 1024 * 200)
        show(f"drawing {type(law).__name__}", speed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for option in ("--release", "--scalar", "--irc"):
        parser.add_argument(option)
    parser.add_argument("--json", help=argparse.SUPPRESS)
    parser.add_argument("cases", nargs="*", help=f"{', '.join(CASES)}; by default these and more")
    arguments = parser.parse_args()
    if arguments.json:
        return print(json.dumps(case(arguments.json)))
    for name in arguments.cases or CASES:
        speed, ber, loss = case(name)
        rest = f"BER {ber:.1e}"
        if arguments.release:
            old_speed, old_ber, old_loss = in_release(arguments.release, name)
            rest += f"  release: {old_speed:,.0f}/s, BER {old_ber:.1e};"
            rest += f" {speed / old_speed:.2f} x its speed, {loss / old_loss:.2f} x its log-loss"
        show(name, speed, rest)
    if not arguments.cases:
        more_users()
        gaussian(arguments.irc)
        the_rest()
    if arguments.scalar:
        scalar(arguments.scalar)


if __name__ == "__main__":
    main()
