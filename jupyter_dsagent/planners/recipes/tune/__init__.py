"""The built-in search spaces, one for each family of models that repays tuning."""
