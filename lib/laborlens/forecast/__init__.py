"""Forecasts of AI intensity, their intervals, and early warnings."""
