"""Frame error rate with an LDPC code, detecting once and iterating with the decoder."""

import hmmjoint as hj
import sims

study = sims.Study(
    link={"snr_db": [0, 2], "sir_db": 3, "correlation": 0.99, "antennas": 2},
    code=hj.LDPC.regular(576, 288, rng=1),  # or hj.LDPC.from_alist(path)
    receivers={"bp": {"kind": "bp", "rounds": [1, 5]}},
    stop={"metric": "fer", "max_errors": 30, "max_frames": 512},
)
print(sims.run(study, workers=1))
