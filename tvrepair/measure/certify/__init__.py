"""What held-out rows say of a repair on cells."""
