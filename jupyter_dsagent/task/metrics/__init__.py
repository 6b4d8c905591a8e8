"""How predictions are scored, and how far two scores differ by luck."""
