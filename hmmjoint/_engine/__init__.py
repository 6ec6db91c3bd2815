"""From a caller's arrays to the kernel's jobs: checks, budgets, windows and threads."""
