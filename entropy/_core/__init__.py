"""Validators, brackets, results and the progress bar."""
