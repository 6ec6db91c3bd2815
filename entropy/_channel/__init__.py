"""Memoryless channels, and their reduction to a finite matrix of likelihoods."""
