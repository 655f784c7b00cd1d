"""The repair that changes only training labels."""
