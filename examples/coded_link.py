"""What feeding the decoder's beliefs back to the detector gains, under equal-power interference."""

import numpy as np

import hmmjoint as hj

code = hj.LDPC.regular(576, 288, rng=1)
link = hj.Link.from_db(snr_db=0.5, sir_db=0, correlation=0.99, antennas=2, pilot_period=4)
receivers = {
    "linear": hj.TurboReceiver(code, rounds=1, detector=hj.LinearReceiver()),
    "belief propagation, once": hj.TurboReceiver(code, rounds=1),
    "belief propagation, iterated": hj.TurboReceiver(code, rounds=5),
}

rng = np.random.default_rng(1)
message = rng.integers(2, size=(500, code.k))
frames = hj.simulate(link, bits=hj.TurboReceiver(code).encode(message), rng=rng)

for name, receiver in receivers.items():
    result = receiver(frames.received, link)
    lost = (result.bits != message).any(axis=1).sum()
    print(f"{name:30} lost {lost:3} of {len(message)} frames in {result.rounds.mean():.2f} rounds")
