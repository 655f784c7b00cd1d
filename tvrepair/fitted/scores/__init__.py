"""The repair of one score: each group's quantiles, and what they become."""
