"""Processes that fit plans, on this machine or on a cluster."""
