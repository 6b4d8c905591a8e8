"""How the training rows wrote each column of text, and new values rewritten the same way."""
