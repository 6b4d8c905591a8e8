"""The built-in model plans: a portfolio whose members err in different ways."""
