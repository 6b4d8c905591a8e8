"""Weights, decisions and the expected score, from out-of-fold predictions."""
