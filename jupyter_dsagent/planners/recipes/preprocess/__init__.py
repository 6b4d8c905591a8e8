"""Recipes that read and repair the columns of a table."""
