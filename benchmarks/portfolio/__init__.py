"""Measure many model cells once on many tables, and choose the portfolio from their predictions."""
