"""Evidence about a table or a fitted repair. Nothing here changes either."""
