"""How far a table has shifted from the fitted one."""
