"""LDPC codes, and the receiver that iterates between a detector and their decoder."""
