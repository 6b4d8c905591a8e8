"""Feature plans that look rows up in related tables."""
