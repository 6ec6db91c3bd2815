"""How much capacity does a bursty channel lose to an interleaver?

A Gilbert-Elliott channel spends a tenth of its time in a bad state. A perfect interleaver turns it
into a binary symmetric channel with the same error rate, and so throws away what the bursts reveal.
"""

import entropy

ERROR_GOOD, ERROR_BAD, SHARE_BAD = 0.01, 0.3, 0.1

error_rate = SHARE_BAD * ERROR_BAD + (1 - SHARE_BAD) * ERROR_GOOD
interleaved = entropy.rate(0.5, entropy.bsc(error_rate)).mutual_information
print(f"interleaved: {interleaved:.10f} bits per use")

for burst_length in (2, 10, 100, 10_000):
    to_good = 1 / burst_length
    to_bad = to_good * SHARE_BAD / (1 - SHARE_BAD)
    capacity = entropy.gilbert_elliott_capacity(to_bad, to_good, ERROR_GOOD, ERROR_BAD)
    print(f"bursts of {burst_length:>6}: {capacity:.10f} ({capacity.guarantee})")
