"""Plans that a language model writes."""
