"""What measures a table or a fitted repair, for the results in `analysis`."""
