"""The programs for parity between whole groups, with every move allowed."""
