"""What a table holds: column profiles and competition folders."""
