"""The kind of task that learns from related tables, as of each row's time."""
