"""Questions and revisions in words, answered by a language model."""
