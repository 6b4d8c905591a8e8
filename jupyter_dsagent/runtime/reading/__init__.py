"""Read a table from a file as people save it."""
