"""Commands for scripts and coding agents, and the JSON that they answer with."""
