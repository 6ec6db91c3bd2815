"""The rivals and bounds: their speed, and how well their LLRs predict their errors.

    python benchmarks/rivals.py speed | sweep [--links 100] [--baseline PATH]

`sweep` draws random links. With a baseline, `speed` and `sweep` also compare `IRCReceiver` with it.
"""

import argparse
import runpy
import time
from dataclasses import replace

import numpy as np
from scipy.special import expit

import hmmjoint as hj

N_SYMBOLS = 200
LEAST_ERRORS = 100  # for a ratio to count: errors come in bursts


def on_received(receiver):
    return lambda frames, link: receiver(frames.received, link).llr


DETECTORS = {
    "Wiener": on_received(hj.LinearReceiver(workers=1)),
    "feedback": on_received(hj.LinearReceiver(iterations=3, workers=1)),
    "IRC": on_received(hj.IRCReceiver(workers=1)),
}
GENIES = {
    "known symbols": lambda frames, link: hj.bounds.known_symbols(frames, link, workers=1).llr,
    "known channel": lambda frames, link: hj.bounds.known_channel(frames, link, workers=1).llr,
}


def gaussian(snr_db, sir_db, doppler, antennas):
    table = {"snr_db": snr_db, "sir_db": sir_db, "doppler": doppler, "antennas": antennas}
    users = {"constellation": "qpsk", "interferer": {"constellation": "gaussian"}}
    return hj.Link.from_dict(table | users)


LINKS = {
    "the standard link": hj.Link.from_db(20, 3, antennas=2),
    "16-QAM alone": hj.Link.from_db(35, doppler=0.03, constellation=hj.QAM16),
    "QPSK pair": hj.Link.from_db(20, 3, doppler=0.02, antennas=2, constellation=hj.QPSK),
    "Gaussian, 2 antennas": gaussian(20, 3, 0.005, 2),
    "Gaussian, 4 antennas": gaussian(12, 0, 0.02, 4),
}


def baseline_detector(path):
    detect = runpy.run_path(path)["detect"]

    def detector(frames, link):
        user, n = link.desired, frames.received.shape[1]
        model = np.array(user.constellation.points), user.fading.autocorrelation(np.arange(n))
        interference = sum(other.power for other in link.users[1:])
        noise = link.noise_variance
        return detect(frames.received, user.known_symbols(n), *model, interference, noise)

    return detector


def counted_and_predicted(detector, frames, link):
    llr = detector(frames, link)
    return np.count_nonzero((llr < 0) != frames.bits), expit(-abs(llr)).sum()


def symbols_per_second(detector, link, shape):
    frames, seconds = hj.simulate(link, *shape, rng=1), []
    for _ in range(3):
        start = time.process_time()
        detector(frames, link)
        seconds.append(time.process_time() - start)
    return frames.symbols.size / min(seconds)


def speed(baseline):
    """Millions of symbols a second on one core, in a batch and on one long frame."""
    for name, link in (LINKS | {"Gaussian, 8 antennas": gaussian(5, 0, 0.01, 8)}).items():
        print(name)
        for label, detector in (DETECTORS | GENIES).items():
            shapes = (256, N_SYMBOLS), (1, 10_000), (1, 40_000)
            rates = [symbols_per_second(detector, link, shape) / 1e6 for shape in shapes]
            print(f"  {label:14}", *(f"{rate:6.2f}" for rate in rates))
        if baseline and isinstance(link.desired.fading, hj.Jakes):
            print(
                f"  baseline       {symbols_per_second(baseline, link, (32, N_SYMBOLS)) / 1e6:.3f}"
            )


def random_link(rng):
    constellation = rng.choice([hj.BPSK, hj.QPSK, hj.PSK8, hj.QAM16, hj.QAM64])
    fading = hj.Jakes(10 ** rng.uniform(-3, -1.5))
    if rng.random() < 0.4:
        fading = hj.GaussMarkov(1 - 10 ** rng.uniform(-4, -1.3 - constellation.bits_per_symbol / 4))
    antennas = int(rng.choice([1, 2, 2, 3, 4, 8]))
    link = hj.Link.from_db(
        rng.uniform(0, 25) + 3 * constellation.bits_per_symbol - 2 * antennas,
        fading=fading,
        antennas=antennas,
        pilot_period=int(rng.choice([2, 3, 4, 4, 6, 10])),
        constellation=constellation,
    )
    kinds = [[], [constellation], [constellation], [hj.GAUSSIAN], [hj.GAUSSIAN] * 2]
    others = [
        hj.User(power=10 ** -rng.uniform(-0.5, 1.5), fading=fading, constellation=kind)
        for kind in kinds[rng.integers(len(kinds))]
    ]
    return replace(link, users=[link.desired, *others])


def sweep(n_links, baseline):
    ratios = {}
    for seed in range(n_links):
        link = random_link(np.random.default_rng(seed))
        n_frames = 400 // link.desired.constellation.bits_per_symbol
        frames = hj.simulate(link, n_frames, N_SYMBOLS, rng=seed)
        found = {name: counted_and_predicted(d, frames, link) for name, d in DETECTORS.items()}
        pairs = {f"{name}, counted over predicted": pair for name, pair in found.items()}
        pairs["errors, feedback over Wiener"] = found["feedback"][0], found["Wiener"][0]
        if baseline and isinstance(link.desired.fading, hj.Jakes):  # it is slow on other laws
            theirs, _ = counted_and_predicted(baseline, frames, link)
            pairs["errors, IRC over baseline"] = found["IRC"][0], theirs
        for name, (first, second) in pairs.items():
            if max(first, second) >= LEAST_ERRORS:
                ratios.setdefault(name, []).append((first / second, seed))
    for name, values in ratios.items():
        ordered = sorted(values)
        picks = (ordered[i] for i in (0, len(values) // 2, -2, -1))
        print(f"{name}, {len(values)} links:", *(f"{r:.2f} (link {seed})" for r, seed in picks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "sweep"])
    parser.add_argument("--links", type=int, default=100)
    parser.add_argument("--baseline", type=baseline_detector)
    options = parser.parse_args()
    parts = {
        "speed": lambda: speed(options.baseline),
        "sweep": lambda: sweep(options.links, options.baseline),
    }
    parts[options.part]()


if __name__ == "__main__":
    main()
