"""The staged search, and the budget that it spends."""
