"""AutoML engines as model plans."""
