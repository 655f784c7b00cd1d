"""What plots show of a table, and the one look that they share."""
