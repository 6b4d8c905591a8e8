"""AutoML engines, each run by an interpreter of its own."""
