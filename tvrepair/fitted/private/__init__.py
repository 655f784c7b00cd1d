"""The locally private repair, on cells that owe nothing to the private rows."""
