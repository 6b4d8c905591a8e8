"""The commands that look at a table or put a model to work."""
