"""Long-run averages over the filter's belief."""
