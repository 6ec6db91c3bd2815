"""`python -m hmmjoint`: `command` parses the options and calls the other modules in turn."""
