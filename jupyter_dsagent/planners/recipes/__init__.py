"""The built-in plans: rules that fill in templates from a table's profile."""
