"""Checks for columns and rows that would mislead k-NN."""
