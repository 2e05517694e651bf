"""Imputation, one-hot encoding and scaling, fitted on training rows only."""
