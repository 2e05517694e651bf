"""Diagnostics and evaluation of a fitted model."""
