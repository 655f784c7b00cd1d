"""How far a table, and decisions on it, set the groups apart."""
