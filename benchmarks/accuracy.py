"""The default receiver against one with four times its components, on random links.

    python benchmarks/accuracy.py [--links N] [--seed N] [--seconds S] [--general]
        [--combinations LEAST MOST] [--quick] [--only NUMBER ...]

Links have two users on Gauss-Markov fading or, with --general, one to four on any fading, with
Gaussian interferers too. Each gets frames until the reference expects 500 errors or has run for the
given time. Errors come in bursts, so standard errors are taken over frames. One burst can put a
link over a limit, so such a link gets more frames, and is judged on them all. The columns are:

    excess    the default's BER over the reference's, both expected under the reference's posterior
    counted   the default's errors, and those that its own LLRs predict
    sure      its wrong bits with an LLR beyond 15
    +10 dB    its errors on the same frames with a tenth of the noise
    rivals    the errors of the Wiener receiver and of IRC
"""

import argparse
import math
import time
from dataclasses import replace

import numpy as np
from scipy.special import expit

import hmmjoint as hj
from hmmjoint._engine.budget import automatic

ENOUGH_ERRORS = 500
FEWEST_ERRORS = 10  # below this many, expected, a ratio says nothing
SURE = 15
SECOND_LOOK = 6  # times as many frames again
CONSTELLATIONS = [hj.BPSK, hj.QPSK, hj.PSK8, hj.QAM16, hj.QAM64]
CORRELATIONS = [0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 0.9999, 1]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def two_users(rng):
    own = pick(rng, [hj.BPSK, *CONSTELLATIONS])
    link = hj.Link.from_db(
        snr_db=int(rng.integers(-5, 51)),
        sir_db=int(rng.integers(-10, 21)),
        antennas=pick(rng, [1, 2, 2, 3, 4, 6, 8]),
        pilot_period=pick(rng, [2, 3, 4, 4, 5, 6, 8, 10, 12, 16, 20, 25]),
        correlation=pick(rng, CORRELATIONS),
        constellation=own,
    )
    other = own if rng.random() < 0.6 else pick(rng, CONSTELLATIONS)
    return replace(link, interferer=replace(link.interferer, constellation=other))


def any_users(rng):
    link, n_users = two_users(rng), pick(rng, [1, 2, 2, 2, 3, 3, 4])
    jakes = hj.Jakes(pick(rng, [0.002, 0.005, 0.01, 0.02, 0.04]))
    others = [hj.Rician(6, jakes), hj.Autoregressive([1.9, -0.905]), link.desired.fading]
    fading = pick(rng, [jakes, jakes, jakes, *others])
    own = pick(rng, [hj.BPSK, hj.QPSK, hj.QAM16][: 5 - n_users])
    period = min(len(link.desired.pilots), max(int(0.2 / jakes.doppler), 2))
    users = [hj.User(fading=fading, constellation=own, pilots=[own.points[0]] + [0] * (period - 1))]
    kinds = [hj.GAUSSIAN, own] if n_users < 4 else [own]
    for _ in range(n_users - 1):
        power, kind = 10 ** (-int(rng.integers(-5, 16)) / 10), pick(rng, kinds)
        users.append(hj.User(power=power, fading=fading, constellation=kind))
    users[0] = replace(users[0], frequency_offset=pick(rng, [0, 0, 0.01]))
    return replace(link, users=users, noise_variance=max(link.noise_variance, 1e-4))


def described(link):
    names = "+".join(user.constellation.name for user in link.users)
    return (
        f"{names} {link.desired.fading} SNR {link.snr_db:.0f} SIR {link.sir_db:.0f}"
        f" antennas {link.antennas} period {len(link.desired.pilots)}"
    )


def batch(link, n_frames, seed, reference, with_rivals):
    """Sums over each frame's bits."""
    quiet = replace(link, noise_variance=link.noise_variance / 10)
    frames, same = (hj.simulate(each, n_frames, 200, seed) for each in (link, quiet))
    default = hj.BeliefPropagation(workers=1)
    llr = default(frames.received, link).llr
    start = time.process_time()
    best = reference(frames.received, link).llr
    seconds, wrong = time.process_time() - start, (llr < 0) != frames.bits
    bits = {
        "best": expit(-abs(best)),
        "expected": expit(np.where(llr < 0, best, -best)),
        "counted": wrong,
        "predicted": expit(-abs(llr)),
        "sure": wrong & (abs(llr) > SURE),
        "quiet": default(same.received, quiet).bits != same.bits,
    }
    for name, rival in (("wiener", hj.LinearReceiver), ("irc", hj.IRCReceiver)):
        if with_rivals:
            bits[name] = rival(workers=1)(frames.received, link).bits != frames.bits
    return {name: value.sum(axis=1) for name, value in bits.items()}, seconds


def measure(link, rng, seconds, with_rivals, quick):
    """The sums, and whether they needed a second look."""
    components = None if quick else 4 * automatic(link).components
    reference = hj.BeliefPropagation(components, workers=1)
    reference(hj.simulate(link, 1, 2, 0).received, link)  # compile
    parts = []

    def add(n_frames):
        part, taken = batch(link, n_frames, rng.integers(2**32), reference, with_rivals)
        parts.append(part)
        return {name: np.concatenate([part[name] for part in parts]) for name in part}, taken

    sums, spent = add(8)
    while spent < seconds / 2 and sums["best"].sum() < ENOUGH_ERRORS:
        sums, taken = add(len(sums["best"]))
        spent += taken
    if any(verdicts(link, sums).values()):
        return add(SECOND_LOOK * len(sums["best"]))[0], True
    return sums, False


def beyond_chance(more, less):
    """Whether one sum over frames is three standard errors, and three errors, over another."""
    difference = more - less
    return difference.sum() > 3 + 3 * difference.std(ddof=1) * math.sqrt(len(difference))


def verdicts(link, sums):
    limit = 1.05 if all(user.constellation == hj.BPSK for user in link.users) else 1.15
    expected, best, counted = sums["expected"], sums["best"], sums["counted"]
    found = {
        "over the limit": expected.sum() >= FEWEST_ERRORS and expected.sum() > limit * best.sum(),
        "over it beyond chance": beyond_chance(expected, limit * best),
        "over twice the predicted errors": counted.sum() > 2 * sums["predicted"].sum() + 10,
        "over the predicted errors beyond chance": beyond_chance(counted, 1.25 * sums["predicted"]),
        "worse with less noise": beyond_chance(sums["quiet"], counted),
    }
    allowed = 1.3 if sum(user.constellation is hj.GAUSSIAN for user in link.users) > 1 else 1.15
    for rival in {"wiener", "irc"} & set(sums):
        found[f"behind {rival}"] = beyond_chance(counted, allowed * sums[rival])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--links", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--only", type=int, nargs="+", help="the links with these numbers")
    parser.add_argument("--general", action="store_true")
    parser.add_argument("--quick", action="store_true", help="no larger receiver, and so no excess")
    parser.add_argument(
        "--combinations",
        type=int,
        nargs=2,
        default=(1, math.inf),
        help="only the links whose constellations' sizes have a product in this range",
    )
    arguments = parser.parse_args()
    excesses, failures = {}, {}
    for number in arguments.only or range(arguments.links):
        rng = np.random.default_rng([arguments.seed, number])
        link = (any_users if arguments.general else two_users)(rng)
        least, most = arguments.combinations
        if not least <= math.prod(len(u.constellation.points) or 1 for u in link.users) <= most:
            continue
        sums, again = measure(link, rng, arguments.seconds, arguments.general, arguments.quick)
        total = {name: value.sum() for name, value in sums.items()}
        judged = total["expected"] >= FEWEST_ERRORS and not arguments.quick
        excess = total["expected"] / total["best"] if judged else math.nan
        if not math.isnan(excess):
            largest = max(
                (user.constellation for user in link.users), key=lambda c: c.bits_per_symbol
            )
            excesses.setdefault(largest.name, []).append(excess)
        found = verdicts(link, sums) | {"second look": again}
        for name, failed in found.items():
            failures[name] = failures.get(name, 0) + int(failed)
        rivals = f" rivals {total['wiener']} {total['irc']}" if arguments.general else ""
        print(
            f"{number:3} {described(link):92} frames {len(sums['best']):4} excess {excess:5.3f}"
            f" counted {total['counted']} {total['predicted']:.0f} sure {total['sure']}"
            f" +10 dB {total['quiet']}{rivals}",
            *(f"[{name}]" for name, failed in found.items() if failed),
            flush=True,
        )
    for name, values in excesses.items():
        print(
            f"{name}: {len(values)} links, median {np.median(values):.3f}, worst {max(values):.3f}"
        )
    for name, count in failures.items():
        print(f"{name}: {count}")


if __name__ == "__main__":
    main()
