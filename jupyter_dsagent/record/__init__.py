"""What a run has measured, in memory and in its work folder."""
