"""The mathematics of the mixture recursion. It sees plain arrays only."""
