"""Recipes that add columns to a table, or remove those that only add noise."""
