"""The result types of the six stages. Importing them does not import numba."""
