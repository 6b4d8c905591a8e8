"""Models that can be read in full, with their terms and their price."""
