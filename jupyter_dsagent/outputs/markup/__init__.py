"""Outputs built once, and rendered as text, HTML or Markdown."""
