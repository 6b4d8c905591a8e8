"""Where each value that analysis code prints came from: from rows, or from many rows summed up.

`watching` runs the code and sees how many rows went into each aggregate, `aggregates` judges
that, and `flow` follows the verdicts through the code's variables to what it prints. Whatever is
not known to sum up many rows counts as rows. This stops accidents, and not code that is written
to smuggle a value out.
"""
