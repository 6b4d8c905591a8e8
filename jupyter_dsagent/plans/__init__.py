"""Plans, paths, and the text of their cells."""
