"""How often a study's 95% intervals hold the truth, for BP on the standard link.

python benchmarks/harness_coverage.py
"""

import numpy as np

import sims

LINK = {"snr_db": 20, "sir_db": 3, "correlation": 0.99, "antennas": 2, "pilot_period": 4}
METRICS = ("ber", "fer", "channel_mse", "log_loss")


def rows_of(seeds: range, stop: dict) -> list[dict]:
    study = sims.Study(seed=seeds, link=LINK, receivers={"bp": {"kind": "bp"}}, stop=stop)
    return sims.run(study, workers=1, progress=False).rows


def main() -> None:
    runs = {
        "within 20%": rows_of(range(200), {"relative_error": 0.2}),
        "500 frames": rows_of(range(1000, 1500), {"max_frames": 500}),
        "100 frames": rows_of(range(2000, 2500), {"max_frames": 100}),
    }
    # All the frames together are some 200 times any one run's, so their mean serves as the truth.
    pooled = [row for rows in runs.values() for row in rows]
    weights = [row["frames"] for row in pooled]
    truth = {m: np.average([row[m] for row in pooled], weights=weights) for m in METRICS}
    for name, rows in runs.items():
        shares = {
            m: np.mean([row[f"{m}_low"] <= truth[m] <= row[f"{m}_high"] for row in rows])
            for m in METRICS
        }
        print(f"{name}, {len(rows)} seeds:", *(f"{m} {share:.1%}" for m, share in shares.items()))


if __name__ == "__main__":
    main()
