"""From a source and words to a task, and to an open run."""
