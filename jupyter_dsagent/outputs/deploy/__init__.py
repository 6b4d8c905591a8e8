"""A model at work: predictions, their reasons, and the export."""
