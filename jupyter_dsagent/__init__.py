"""A data-science agent for Jupyter."""
