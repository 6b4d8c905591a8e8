"""Gaps, numbers and dates as people write them. Files, frames, targets and cells all use these."""
