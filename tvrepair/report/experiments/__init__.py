"""The papers' experiments, one a file."""
