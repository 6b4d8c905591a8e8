"""The built-in plans of a forecast."""
