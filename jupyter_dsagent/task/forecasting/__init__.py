"""A forecast as a task: its grid of times, its backtests, its metrics and its findings."""
