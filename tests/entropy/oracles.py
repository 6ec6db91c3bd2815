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


def labelled(transition, emission):
    """M[y, a, b] for outputs on states."""
    return np.array(transition, float) * np.array(emission, float).T[:, None]


def futures(matrices, length):
    """P(word | first state) for every word of this length, (words, states)."""
    likelihoods = np.ones((1, matrices.shape[1]))
    for _ in range(length):
        likelihoods = np.vstack([likelihoods @ matrix.T for matrix in matrices])
    return likelihoods


def block_bounds(matrices, words=2**15):
    """H(Y_n | Y_1..Y_n-1, S_0) <= rate <= H(Y_n | Y_1..Y_n-1), by listing every word."""
    law, length = stationary(matrices.sum(axis=0)), int(np.log(words + 0.5) / np.log(len(matrices)))
    shorter, longer = futures(matrices, length - 1), futures(matrices, length)
    lower = sum(p * (bits(longer[:, a]) - bits(shorter[:, a])) for a, p in enumerate(law))
    return np.array([lower, bits(longer @ law) - bits(shorter @ law)])


def birch(transition, emission, words=2**15):
    return block_bounds(labelled(transition, emission), words)


def information_bounds(law, source, words=2**14):
    """Bounds on H(Y) + H(X) - H(X, Y), for law[s, x, y, t] and source[x, a, b]."""
    pairs = np.einsum("xab,sxyt->xyasbt", source, law)
    states = len(law) * source.shape[1]
    pairs = pairs.reshape(*law.shape[1:3], states, states)
    joint = block_bounds(pairs.reshape(-1, states, states), words)
    return block_bounds(pairs.sum(axis=0), words) + block_bounds(source, words) - joint[::-1]


def of_histories(source):
    """A matrix with a row per history, as source[x, history, next history]."""
    histories, size = np.shape(source)
    matrices = np.zeros((size, histories, histories))
    for history, x in np.ndindex(histories, size):
        matrices[x, history, (history * size + x) % histories] = source[history][x]
    return matrices


def block_divergence(first, second, length):
    """D(P || Q) of the words of this length, in bits."""
    p, q = (futures(m, length) @ stationary(m.sum(axis=0)) for m in (first, second))
    return special.rel_entr(p, q).sum() / np.log(2)


def window_errors(matrices, length):
    """(lower, upper) bounds on the three errors, from windows with and without their end states."""
    law, transition = stationary(matrices.sum(axis=0)), matrices.sum(axis=0)
    words = np.eye(len(law))[None]
    for _ in range(length):
        words = np.vstack([words @ matrix for matrix in matrices])  # [word, first, last]
    past = law[:, None] * words
    told = past.reshape(-1, len(law)), words.swapaxes(1, 2).reshape(-1, len(law))
    untold = past.sum(axis=1), words.sum(axis=2)
    return np.transpose(
        [
            [1 - joint.max(axis=-1).sum() for joint in (a @ transition, a, a[:, None] * b)]
            for a, b in (told, untold)
        ]
    )


def random_labelled(rng, states, outputs, concentration=1.0):
    rows = rng.dirichlet(np.full(outputs * states, concentration), states)
    return rows.reshape(states, outputs, states).swapaxes(0, 1)


def random_law(rng, states, inputs, outputs):
    rows = rng.dirichlet(np.full(outputs * states, 0.5), (states, inputs))
    return rows.reshape(states, inputs, outputs, states)


def holds(result, lower, upper=None, slack=1e-13):
    """Whether a result's bracket meets an oracle's."""
    return (
        lower - slack <= result.upper
        and result.lower <= (lower if upper is None else upper) + slack
    )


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
