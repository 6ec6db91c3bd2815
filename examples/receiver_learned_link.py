"""Learn a link from damaged samples of Jakes fading at an unknown scale, then detect with it."""

import hmmjoint as hj

link = hj.Link.from_db(snr_db=15, sir_db=3, doppler=0.01, antennas=2)
frames = hj.simulate(link, n_frames=100, n_symbols=200, rng=1)
received = 3e-4 * frames.received
received[::10, 120] *= 1000  # impulses
received[7, 40:44] = 0  # a dropped buffer

fit = hj.fit_link(received, like=link)
print(f"SNR {fit.link.snr_db:.1f} dB, SIR {fit.link.sir_db:.1f} dB")
print(f"doppler {fit.link.desired.fading.doppler:.4f} +- {fit.standard_errors['doppler']:.4f}")

for receiver in (hj.LinearReceiver(), hj.LinearReceiver(iterations=3), hj.BeliefPropagation()):
    posterior = receiver(received, fit.link)
    print(f"BER {(posterior.bits != frames.bits).mean():.1e} from {receiver}")
print(posterior.missing.sum(), "samples were left out")
