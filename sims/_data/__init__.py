"""What is counted and stored: plans, scores, metrics and their intervals."""
