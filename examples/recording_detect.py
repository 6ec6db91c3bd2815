"""From a radio's raw file to bits: load it, learn the link, detect."""

import tempfile
from pathlib import Path

import numpy as np

import hmmjoint as hj

# Stand in for the radio: an unknown gain, a known carrier offset, and 3 symbols before a frame.
link = hj.Link.from_db(snr_db=15, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
frames = hj.simulate(link, n_frames=50, n_symbols=200, rng=1, carrier_offset=0.02)
stream = 1e-3 * np.vstack([np.zeros((3, 2)), *frames.received])

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "capture.cf32")
    stream.astype(np.complex64).tofile(path)
    received = hj.load_recording(path, antennas=2, frame_length=200, offset=3, carrier_offset=0.02)

# The fit takes only the pilots, constellations and antennas from `like`.
fit = hj.fit_link(received, like=hj.Link.from_db(0, 0, antennas=2, pilot_period=4))
posterior = hj.BeliefPropagation()(received, fit.link)
print(f"SNR {fit.link.snr_db:.1f} dB, SIR {fit.link.sir_db:.1f} dB")
print(f"BER {np.mean(posterior.bits != frames.bits):.1e}")
