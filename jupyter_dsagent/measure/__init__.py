"""The only route from a plan's source to its score."""
