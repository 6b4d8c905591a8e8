"""From flags and words to the task of a forecast."""
