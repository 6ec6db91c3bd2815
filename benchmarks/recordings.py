"""`detect` on random flawed recordings, told only the pilots and the constellation.

    python benchmarks/recordings.py [HOW_MANY [FIRST_SEED]]

Each recording has 50 frames of 200 symbols. Its rival is told the true link, the frames' bounds
and what is idle. To it, a late or bursty interferer is Gaussian.
"""

import math
import sys
import time
from typing import NamedTuple

import numpy as np
from links import bursty, gaussian, late
from scipy.special import expit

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
    bits: np.ndarray
    received: np.ndarray  # as `detect` gets it
    masked: np.ma.MaskedArray  # as its rival does
    flaws: list[str]


class Outcome(NamedTuple):
    failed: set[str]
    seconds: float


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


def random_link(rng, flaws):
    own = [hj.BPSK, hj.QPSK][rng.integers(2)]
    theirs = list(INTERFERERS)[rng.choice(len(INTERFERERS), p=list(INTERFERERS.values()))]
    antennas = int(rng.choice([1, 2, 3, 4], p=[0.15, 0.6, 0.1, 0.15]))
    users = [random_user(rng, 1, own, (own.points[0], 0, 0, 0))]
    users += [random_user(rng, 10 ** (-rng.uniform(-3, 10) / 10), each) for each in theirs]
    snr_db = rng.uniform(8, 25) - 5 * (antennas > 2)
    gains = log_uniform(rng, 1e-4, 1e3) * 10 ** (rng.uniform(-1, 0, antennas) * ("gains" in flaws))
    offset = gains * rng.normal(size=2 * antennas).view(complex) * log_uniform(rng, 0.03, 1)
    return hj.Link(
        users=users,
        noise_variance=10 ** (-snr_db / 10),
        antennas=antennas,
        antenna_gains=gains,
        dc_offset=offset * ("dc" in flaws),
    )


def random_recording(seed):
    rng = np.random.default_rng(seed)
    flaws = [flaw for flaw in ("dc", "gains", "idle", "breaks") if rng.random() < 0.3]
    link = random_link(rng, flaws)
    frames = hj.simulate(link, FRAMES, SYMBOLS, rng)
    whole = frames.received.copy()

    def arriving(user, symbols):
        return link.antenna_gains * user.channel * symbols[..., None]

    signals = [arriving(user, user.symbols) for user in frames.users]
    if len(link.users) == 2 and (change := rng.choice([None, late, bursty], p=[0.7, 0.15, 0.15])):
        changed = arriving(frames.users[1], change(frames.interferer_symbols, rng))
        whole, signals[1] = whole + changed - signals[1], changed
        link, flaws = gaussian(link), [*flaws, change.__name__]
    is_busy = np.ones(FRAMES * SYMBOLS, bool)
    for _ in range(rng.integers(1, 4) * ("idle" in flaws)):
        is_busy[rng.integers(len(is_busy)) :][: round(log_uniform(rng, 200, 4000))] = False
    is_busy = is_busy.reshape(FRAMES, SYMBOLS)
    received = whole - ~is_busy[..., None] * sum(signals if rng.random() < 0.7 else signals[:1])
    if "breaks" in flaws:
        received = received.reshape(-1, link.antennas)
    masked = np.ma.array(whole, mask=~is_busy[..., None].repeat(link.antennas, axis=-1))
    return Recording(link, frames.bits, received, masked, flaws)


def is_beyond_chance(errors, allowed):
    """Errors come in bursts, so a count varies by more than its root."""
    return errors > allowed + 4 * math.sqrt(allowed) + 5


def describe(link):
    users = [
        f"{u.constellation.name} {u.fading} {u.power / link.desired.power:.2g}"
        f" {u.frequency_offset:+.2g}"
        for u in link.users
    ]
    return f"{link.antennas} antenna(s), {link.snr_db:.1f} dB: " + "; ".join(users)


def judged(received, like, bits, rivals_bits, is_sent):
    """Print how `detect` does on the bits that were sent. One that it drops is half an error."""
    start = time.process_time()
    try:
        found = hj.detect(received, like, workers=1)
    except ValueError as error:
        print(f"   refused: {error}", flush=True)
        return Outcome({"refused"}, math.nan)
    seconds = time.process_time() - start
    heard = found.heard.reshape(bits.shape)
    is_wrong = found.posterior.bits.reshape(bits.shape) != bits
    errors, dropped = np.sum(is_wrong & heard & is_sent), np.sum(is_sent & ~heard)
    predicted = expit(-abs(found.posterior.llr.reshape(bits.shape)[heard & is_sent])).sum()
    rival = np.sum((rivals_bits != bits) & is_sent)
    tests = {"worse": (errors + dropped / 2, 1.3 * rival), "overconfident": (errors, 3 * predicted)}
    failed = {name for name, counts in tests.items() if is_beyond_chance(*counts)}
    print(f"   fit {describe(found.fit.link)}")
    print(
        f"   {errors} errors, {predicted:.0f} predicted, {rival} by the rival; {dropped} bits"
        f" dropped, {np.sum(heard & ~is_sent)} of {np.sum(~is_sent)} idle ones kept;",
        f"{seconds:.1f} s",
        *failed,
        flush=True,
    )
    return Outcome(failed, seconds)


def judge(seed):
    link, bits, received, masked, flaws = random_recording(seed)
    like = hj.Link.from_db(20, 3, antennas=link.antennas, constellation=link.desired.constellation)
    print(f"{seed}: {describe(link)} {flaws}")
    rival = hj.BeliefPropagation(workers=1)(masked, link)
    is_sent = ~masked.mask[:, link.desired.data_mask(SYMBOLS), 0]
    is_sent = is_sent.repeat(link.desired.constellation.bits_per_symbol, axis=1)
    return judged(received, like, bits, rival.bits, is_sent)


def run(judge, names, count=100, first=0):
    outcomes = [judge(seed) for seed in range(first, first + count)]
    for name in names:
        print(f"{name}: {sum(name in outcome.failed for outcome in outcomes)} of {count}")
    print(f"median time {np.nanmedian([outcome.seconds for outcome in outcomes]):.1f} s")


if __name__ == "__main__":
    run(judge, ("refused", "worse", "overconfident"), *map(int, sys.argv[1:]))
