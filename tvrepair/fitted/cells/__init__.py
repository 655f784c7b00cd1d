"""The repair on cells: what it learns, and how rows pass through it."""
