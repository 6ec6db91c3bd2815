"""`detect` on random flawed recordings, told only the pilots and the constellation.

    python benchmarks/recordings.py [HOW_MANY [FIRST_SEED]]

Each recording has 50 frames of 200 symbols. Its rival is told the true link, the frames' bounds
and which of them are idle.
"""

import math
import sys
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import hmmjoint as hj

FRAMES, SYMBOLS = 50, 200
INTERFERERS = {
    (): 0.15,
    (hj.BPSK,): 0.2,
    (hj.QPSK,): 0.2,
    (hj.PSK8,): 0.1,
    (hj.QAM16,): 0.1,
    (hj.GAUSSIAN,): 0.15,
    (hj.BPSK, hj.QPSK): 0.1,
}


class Recording(NamedTuple):
    link: hj.Link
    frames: hj.Frames
    received: np.ndarray  # as `detect` gets it
    is_busy: np.ndarray  # for each frame
    flaws: list[str]


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_user(rng, power, constellation, pilots=()):
    jakes = hj.Jakes(log_uniform(rng, 0.002, 0.03))
    laws = [jakes, hj.Rician(rng.uniform(3, 15), jakes), hj.GaussMarkov(1)]
    laws.append(hj.GaussMarkov(1 - log_uniform(rng, 1e-3, 0.02)))
    return hj.User(
        power=power,
        fading=laws[rng.choice(4, p=[0.4, 0.25, 0.1, 0.25])],
        frequency_offset=rng.uniform(-0.03, 0.03) * (rng.random() < 0.35),
        constellation=constellation,
        pilots=pilots,
    )


def random_recording(seed):
    rng = np.random.default_rng(seed)
    own = [hj.BPSK, hj.QPSK][rng.integers(2)]
    theirs = list(INTERFERERS)[rng.choice(len(INTERFERERS), p=list(INTERFERERS.values()))]
    antennas = int(rng.choice([1, 2, 4], p=[0.15, 0.65, 0.2]))
    users = [random_user(rng, 1, own, (own.points[0], 0, 0, 0))]
    users += [random_user(rng, 10 ** (-rng.uniform(-3, 10) / 10), each) for each in theirs]
    snr_db = rng.uniform(8, 25) - 5 * (antennas == 4)
    link = hj.Link(users=users, noise_variance=10 ** (-snr_db / 10), antennas=antennas)
    flaws = [flaw for flaw in ("dc", "gains", "idle", "stream") if rng.random() < 0.3]
    gains = log_uniform(rng, 1e-4, 1e3) * np.ones(antennas)
    if "gains" in flaws:
        gains *= 10 ** rng.uniform(-1, 0, antennas)
    offset = gains * rng.normal(size=2 * antennas).view(complex) * log_uniform(rng, 0.03, 1)
    link = replace(link, antenna_gains=gains, dc_offset=offset * ("dc" in flaws))
    frames = hj.simulate(link, FRAMES, SYMBOLS, rng)
    received, is_busy = frames.received.copy(), np.ones(FRAMES, bool)
    if "idle" in flaws:
        start = rng.integers(FRAMES - 5)
        is_busy[start : start + rng.integers(5, 30)] = False
        silent = frames.users if rng.random() < 0.7 else frames.users[:1]
        for user in silent:
            received[~is_busy] -= (gains * user.channel * user.symbols[..., None])[~is_busy]
    if "stream" in flaws:
        received = received.reshape(-1, antennas)
    return Recording(link, frames, received, is_busy, flaws)


def is_beyond_chance(errors, allowed):
    """Whether the frames' errors exceed what is allowed them by over 3 standard errors."""
    excess = errors - allowed
    return excess.sum() > 3 * math.sqrt(max(np.square(excess).sum(), allowed.sum(), 1))


def describe(link):
    users = [
        f"{u.constellation.name} {u.fading} {u.power / link.desired.power:.2g}"
        f" {u.frequency_offset:+.2g}"
        for u in link.users
    ]
    return f"{link.antennas} antenna(s), {link.snr_db:.1f} dB: " + "; ".join(users)


def judge(seed):
    """Print one recording's result, and return what it fails and how long its detection took."""
    link, frames, received, is_busy, flaws = random_recording(seed)
    like = hj.Link.from_db(20, 3, antennas=link.antennas, constellation=link.desired.constellation)
    print(f"{seed}: {describe(link)} {flaws}")
    start = time.process_time()
    try:
        found = hj.detect(received, like, workers=1)
    except ValueError as error:
        print(f"  refused: {error}")
        return {"refused"}, math.nan
    seconds = time.process_time() - start
    llr = found.posterior.llr.reshape(frames.bits.shape)
    errors = ((llr < 0) != frames.bits).sum(axis=1)[is_busy]
    predicted = (1 / (1 + np.exp(abs(llr).clip(max=700)))).sum(axis=1)[is_busy]
    rival = (hj.BeliefPropagation()(frames.received, link).bits != frames.bits).sum(axis=1)[is_busy]
    tests = {"worse": 1.3 * rival, "overconfident": 3 * predicted}
    failed = {name for name, allowed in tests.items() if is_beyond_chance(errors, allowed)}
    print(f"   fit {describe(found.fit.link)}")
    print(
        f"   {errors.sum()} errors, {predicted.sum():.0f} predicted, {rival.sum()} if told;"
        f" {found.fit.idle.mean():.0%} idle of {1 - is_busy.mean():.0%}; {seconds:.1f} s",
        *failed,
        flush=True,
    )
    return failed, seconds


def main(count=100, first=0):
    failures, seconds = zip(*map(judge, range(first, first + count)), strict=True)
    for name in ("refused", "worse", "overconfident"):
        print(f"{name}: {sum(name in failed for failed in failures)} of {count}")
    print(f"median time {np.nanmedian(seconds):.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
