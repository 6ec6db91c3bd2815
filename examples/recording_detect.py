"""From a radio's raw file to bits: load it, check it, learn the link, detect."""

import tempfile
from pathlib import Path

import numpy as np

import hmmjoint as hj

# Stand in for the radio: an unknown gain, carrier offset and DC offset, and 3 stray symbols first.
link = hj.Link.from_db(snr_db=15, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
frames = hj.simulate(link, n_frames=50, n_symbols=200, rng=1, carrier_offset=0.02)
stream = 3000 * np.vstack([np.zeros((3, 2)), *frames.received]) + 900

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "capture.cs16")
    stream.view(float).round().astype("<i2").tofile(path)
    received = hj.load_recording(path, antennas=2, frame_length=200, offset=3)

# Only the pilots, the constellation and the antennas need be right in `like`.
found = hj.detect(received, like=hj.Link.from_db(0, 0, antennas=2, pilot_period=4))
fitted = found.fit.link
print(f"SNR {fitted.snr_db:.1f} dB, SIR {fitted.sir_db:.1f} dB")
print(f"carrier offset {fitted.desired.frequency_offset:.4f} cycles per symbol")
print(
    f"BER {np.mean(found.posterior.bits != frames.bits):.1e}, predicted {found.predicted_ber:.1e}"
)
