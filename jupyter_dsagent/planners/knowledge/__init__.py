"""A team's own plans, notes and helpers, and recipes from other packages."""
