"""Measuring with related tables, which the harness holds and plans only look through."""
