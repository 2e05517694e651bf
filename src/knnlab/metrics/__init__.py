"""Metric functions, scorers and confidence intervals."""
