"""A fitted repair, and the path from batches in to batches out."""
