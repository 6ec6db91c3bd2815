"""Compare a receiver of your own with belief propagation, on the same frames."""

import numpy as np

import hmmjoint as hj
import sims


def last_pilot(received, link, scale):
    """Take the latest pilot for the channel. `received` is (frames, symbols, antennas)."""
    channel = np.repeat(received[:, ::4], 4, axis=1)
    matched = (channel.conj() * received).real.sum(axis=-1)
    return hj.Posterior(scale * matched[:, link.desired.data_mask(received.shape[1])], channel)


study = sims.Study(
    link={"snr_db": [0, 10, 20], "sir_db": 10, "correlation": 0.99, "antennas": 2},
    receivers={"bp": hj.BeliefPropagation(), "mine": {"function": last_pilot, "scale": [1, 4]}},
    stop={"relative_error": 0.2, "max_frames": 2000},
)
results = sims.run(study)  # with out="results", it saves its counts and figures, and can resume
print(results)
results.plot("log_loss").savefig("log_loss.png")
