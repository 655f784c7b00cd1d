"""A user's table: its container, its columns' types and roles, its groups, labels and batches."""
