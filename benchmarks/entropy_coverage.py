"""How often the brackets of entropy.rate hold, on seeded random models of 3 to 8 states.

Run from the repository root: python -m benchmarks.entropy_coverage [--models 200] [--seed 0]
"""

import argparse
from collections import defaultdict

import numpy as np

import entropy
from tests.entropy.oracles import FAMILIES_OF_MODELS

ORACLE_ERROR = 1e-13


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    families = list(FAMILIES_OF_MODELS.items())
    outcomes = defaultdict(list)
    for index in range(arguments.models):
        name, draw = families[index % len(families)]
        transition, emission, lower, upper = draw(rng)
        result = entropy.rate(transition, emission, rng=index, effort=arguments.effort)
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
