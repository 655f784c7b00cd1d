"""One file for each value of --method: how a repair is fitted to a file, written and told of."""
