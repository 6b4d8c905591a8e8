"""The commands that read and write a notebook's cells."""
