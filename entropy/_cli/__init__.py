"""The command line, with its files and figures."""
