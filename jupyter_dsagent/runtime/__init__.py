"""All that an export carries. It imports nothing else of this package."""
