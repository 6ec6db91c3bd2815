"""Reference cases, random models, and routes to an entropy rate that share no code with ours."""

import json
from functools import reduce
from pathlib import Path

import numpy as np
from scipy import linalg, special, stats

import entropy

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
FAMILIES = {"gaussian": stats.norm, "laplace": stats.laplace, "cauchy": stats.cauchy}


def channel_of(case):
    channel = case["channel"]
    if channel["kind"] == "discrete":
        return channel["matrix"]
    if channel["kind"] == "poisson":
        return [stats.poisson(mean) for mean in channel["rate"]]
    return list(map(FAMILIES[channel["kind"]], channel["loc"], channel["scale"]))


def bits(p):
    return special.entr(p).sum() / np.log(2)


def h2(p):
    return bits(np.array([p, 1 - p]))


def stationary(transition):
    moves = transition - np.diag(np.diag(transition))
    generator = moves - np.diag(moves.sum(axis=1))
    law = linalg.svd(generator.T)[2][-1]
    return abs(law) / abs(law).sum()


def birch(transition, emission, words=2**15):
    """H(Y_n | Y_1..Y_n-1, X_1) <= rate <= H(Y_n | Y_1..Y_n-1), by listing every word."""
    transition, emission = np.array(transition, float), np.array(emission, float)
    states, outputs = emission.shape
    law = stationary(transition)
    likelihoods = [emission.T]  # P(word | first state), (words, states)
    while len(likelihoods) < 2 or len(likelihoods[-1]) * outputs <= words:
        longer = emission.T[:, None] * (likelihoods[-1] @ transition.T)
        likelihoods.append(longer.reshape(-1, states))
    shorter, longer = likelihoods[-2:]
    lower = sum(law[a] * (bits(longer[:, a]) - bits(shorter[:, a])) for a in range(states))
    return lower, bits(longer @ law) - bits(shorter @ law)


def random_model(rng, states, outputs, stay=0.0, sparse=False):
    """Dirichlet rows, mixed with the identity. A sparse chain keeps a cycle, so is irreducible."""
    transition = rng.dirichlet(np.ones(states), states)
    emission = rng.dirichlet(np.ones(outputs), states)
    if sparse:
        cycle = np.roll(np.eye(states, dtype=bool), 1, axis=1)
        transition *= (rng.random(transition.shape) < 0.4) | cycle
        emission *= (rng.random(emission.shape) < 0.6) | (emission == emission.max(1)[:, None])
    transition, emission = (m / m.sum(axis=1)[:, None] for m in (transition, emission))
    return stay * np.eye(states) + (1 - stay) * transition, emission


def product_model(factors):
    """Independent two-state models side by side, whose rates add."""
    transitions, emissions = zip(*factors, strict=True)
    total = sum(entropy.rate(*factor).value for factor in factors)
    return reduce(np.kron, transitions), reduce(np.kron, emissions), total


def two_state_model(rng, rarest):
    """Flip probabilities spread evenly in their logarithm, down to `rarest`."""
    up, down = rarest ** rng.random() * rng.uniform(0.3, 1, 2)
    return np.array([[1 - up, up], [down, 1 - down]]), rng.dirichlet(np.ones(2), 2)


def renewal(transition, emission):
    """The rate when only state 0 emits output 0: the entropy of a gap over its mean length."""
    waiting, silence = transition[:1], emission[:, [1]] * transition
    while waiting[-1].sum() > 1e-18:
        waiting, silence = np.vstack([waiting, waiting @ silence]), silence @ silence
    law = waiting @ emission[:, 0]
    return bits(law) / (np.arange(1, len(law) + 1) @ law)


def _with_birch(rng, **kind):
    model = random_model(rng, rng.integers(3, 7), rng.integers(2, 4), **kind)
    return *model, *birch(*model, words=2**17)


def _product(rng, rarest):
    factors = [two_state_model(rng, rarest) for _ in range(rng.integers(2, 4))]
    transition, emission, total = product_model(factors)
    return transition, emission, total, total


def _renewal(rng):
    states = rng.integers(3, 7)
    transition, _ = random_model(rng, states, 2, stay=rng.choice([0, 0.9, 0.99]), sparse=True)
    emission = np.tile([0.0, 1.0], (states, 1))
    emission[0] = rng.dirichlet([3, 3])
    total = renewal(transition, emission)
    return transition, emission, total, total


# Each draws a transition matrix, an emission matrix, and bounds on their rate.
FAMILIES_OF_MODELS = {
    "dense, Birch": lambda rng: _with_birch(rng, stay=rng.uniform(0, 0.95)),
    "sparse, Birch": lambda rng: _with_birch(rng, stay=rng.choice([0, 0.5]), sparse=True),
    "sticky, Birch": lambda rng: _with_birch(rng, stay=1 - 10 ** rng.uniform(-5, -2)),
    "sparse, renewal": _renewal,
    "products, flips to 1e-2": lambda rng: _product(rng, 1e-2),
    "products, flips to 1e-8": lambda rng: _product(rng, 1e-8),
}
