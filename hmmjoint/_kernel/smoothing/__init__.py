"""The posterior at one time, from the two filters' messages."""
