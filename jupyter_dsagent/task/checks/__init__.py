"""What is looked for in a table before any model is fitted."""
