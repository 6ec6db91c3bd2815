"""What every layer uses: checks, sweeps, text and digests."""
