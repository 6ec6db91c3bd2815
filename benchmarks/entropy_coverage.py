"""How often the brackets of entropy.rate and of the other quantities hold, on random models.

Run from the repository root: python -m benchmarks.entropy_coverage [--models 200] [--seed 0]
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np

import entropy
from tests.entropy import oracles

ORACLE_ERROR = 1e-13


def rate(family, draws, **options):
    transition, emission, lower, upper = family(draws)
    return entropy.rate(transition, emission, **options), lower, upper


def information(draws, **options):
    law, source = (
        oracles.random_law(draws, 2, 2, 2),
        draws.dirichlet([1, 1], 2 ** draws.integers(3)),
    )
    bounds = oracles.information_bounds(law, oracles.of_histories(source), words=2**18)
    return entropy.information_rate(law, source, **options), *bounds


def divergence(draws, **options):
    """Between products of two-state models, whose rates add."""
    first, second = ([oracles.two_state_model(draws, 1e-5) for _ in range(2)] for _ in range(2))
    parts = list(map(entropy.relative_rate, first, second))
    products = (oracles.product_model(factors)[:2] for factors in (first, second))
    lower, upper = sum(part.lower for part in parts), sum(part.upper for part in parts)
    return entropy.relative_rate(*products, **options), lower, upper


def errors(draws, **options):
    """A two-state model is sampled if it is given as a labelled array."""
    model, which = oracles.two_state_model(draws, 1e-5), draws.integers(3)
    exact = entropy.decision_errors(*model, tolerance=1e-4)[which]
    sampled = entropy.decision_errors(oracles.labelled(*model), **options)[which]
    return sampled, exact.lower, exact.upper


FAMILIES = {name: partial(rate, family) for name, family in oracles.FAMILIES_OF_MODELS.items()}
FAMILIES |= {"information rate": information, "relative rate": divergence, "errors": errors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    families = list(FAMILIES.items())
    outcomes = defaultdict(list)
    for index in range(arguments.models):
        name, draw = families[index % len(families)]
        result, lower, upper = draw(rng, rng=index, effort=arguments.effort)
        width = result.upper - result.lower
        miss = max(lower - result.value, result.value - upper, 0)
        held = lower - ORACLE_ERROR <= result.upper and result.lower <= upper + ORACLE_ERROR
        used = max(miss - ORACLE_ERROR, 0) / (width / 2)
        outcomes[name].append((held, result.converged, upper - lower <= width, width, used))
    print("| models | count | held | converged | oracle as sharp | widest | worst error / radius |")
    print("|---|---|---|---|---|---|---|")
    for name, rows in outcomes.items():
        held, converged, sharp, width, used = np.array(rows).T
        counts = " | ".join(f"{column.sum():.0f}" for column in (held, converged, sharp))
        print(f"| {name} | {len(rows)} | {counts} | {width.max():.0e} | {used.max():.2f} |")


if __name__ == "__main__":
    main()
