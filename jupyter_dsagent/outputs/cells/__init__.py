"""A run as notebook cells."""
