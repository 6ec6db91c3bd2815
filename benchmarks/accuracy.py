"""The default receiver against a converged one (16 components, double), on random links.

    python benchmarks/accuracy.py [--links N] [--seed N] [--symbols N] [--constellation NAME]

Both see the same frames. Errors come in bursts, so besides the counted ratios the table gives
expected ones, which take the converged posterior as the truth and are far less noisy.
"""

import argparse

import numpy as np
from scipy.special import expit

import hmmjoint as hj

ENOUGH_ERRORS = 500
MOST_SYMBOLS = 300_000


def random_settings(rng):
    return {
        "snr_db": int(rng.integers(-5, 41)),
        "sir_db": int(rng.integers(-10, 21)),
        "antennas": int(rng.choice([1, 2, 2, 3, 4, 6, 8])),
        "pilot_period": int(rng.choice([2, 3, 4, 4, 5, 6, 8, 10, 12, 16, 20, 25])),
        "correlation": float(rng.choice([0.9, 0.95, 0.98, 0.99, 0.99, 0.99, 0.995, 0.999])),
    }


def losses(llr, zero):
    """BER and log-loss, where `zero` is each bit's probability of being 0."""
    log_loss = zero * np.logaddexp(0, -llr) + (1 - zero) * np.logaddexp(0, llr)
    return np.array([np.where(llr < 0, zero, 1 - zero).mean(), log_loss.mean()])


def compare(link, n_symbols, rng):
    """The converged BER, and the counted and expected ratios; None if errors are too rare."""
    trial = hj.BeliefPropagation()(
        hj.simulate(link, 12_800 // n_symbols, n_symbols, rng).received, link
    ).llr
    n_frames = ENOUGH_ERRORS / max(expit(-abs(trial)).sum(axis=1).mean(), 1e-9)
    if n_frames * n_symbols > MOST_SYMBOLS:
        return None
    frames = hj.simulate(link, max(12_800 // n_symbols, int(n_frames)), n_symbols, rng)
    converged = hj.BeliefPropagation(components=16, precision="double")
    default, best = (r(frames.received, link).llr for r in (hj.BeliefPropagation(), converged))
    ratios = [losses(default, z) / losses(best, z) for z in (1 - frames.bits, expit(best))]
    return losses(best, 1 - frames.bits)[0], np.concatenate(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--constellation", type=hj.Constellation.named, default=hj.BPSK)
    parser.add_argument("--symbols", type=int, default=200)
    arguments = parser.parse_args()
    rng, table = np.random.default_rng(arguments.seed), []
    print("   SNR    SIR   ant. period   corr.     BER   counted: BER, loss   expected: BER, loss")
    while len(table) < arguments.links:
        settings = random_settings(rng)
        link = hj.Link.from_db(**settings, constellation=arguments.constellation)
        if found := compare(link, arguments.symbols, rng):
            table.append(found[1])
            columns = [f"{v:6}" for v in settings.values()] + [f"{v:9.3f}" for v in found[1]]
            print(*columns[:5], f"{found[0]:9.1e}", *columns[5:], flush=True)
    print("median", np.median(table, axis=0).round(3), "worst", np.max(table, axis=0).round(3))


if __name__ == "__main__":
    main()
