"""Forecasts, their scorecard and the warnings, on the postings or on a user's panel."""
