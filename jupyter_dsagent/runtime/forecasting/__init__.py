"""Forecasting: series on a grid of times, the windows that plans see, and the fitted model."""
