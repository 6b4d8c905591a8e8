"""Whatever proposes plans."""
