"""How much does it cost to tell the receiver the wrong fading rate?"""

import sims

study = sims.Study(
    link={"snr_db": 15, "sir_db": 3, "correlation": 0.99, "antennas": 2},
    receivers={
        "right": {"kind": "bp"},
        "wrong": {"kind": "bp", "assume": {"correlation": [0.9, 0.97, 0.997, 0.999]}},
    },
    stop={"max_frames": 2000, "together": True},
)
for row in sims.run(study, workers=1).compare("wrong", "right"):
    low, high = row["difference_low"], row["difference_high"]
    print(f"assuming {row['assume.correlation']}: BER rises by {low:.1e} to {high:.1e}")
