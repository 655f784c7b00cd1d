"""Accuracy and fairness on real data, beside the peers: `python -m benchmarks.quality`."""
