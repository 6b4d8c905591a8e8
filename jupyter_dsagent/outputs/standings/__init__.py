"""How a run stands: its progress, its ranking and its ensemble."""
