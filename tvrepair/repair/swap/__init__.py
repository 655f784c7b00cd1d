"""The swap on arrays: deal the records to the groups at random, then match them to people."""
