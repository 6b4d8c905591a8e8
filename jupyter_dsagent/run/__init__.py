"""One run: its state, the scores of its paths, and its model."""
