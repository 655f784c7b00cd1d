"""What a repair did to the original table."""
