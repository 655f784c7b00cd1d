"""Small models of a table, kept as plain arrays."""
