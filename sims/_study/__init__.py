"""Reading a study: its links, receivers and sweeps, checked but not yet run."""
