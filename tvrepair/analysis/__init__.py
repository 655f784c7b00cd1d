"""The results that users read, each put together from what `measure` finds."""
