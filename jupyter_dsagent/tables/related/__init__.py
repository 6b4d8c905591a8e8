"""A main table among others: where they come from, and how they seem to be linked."""
