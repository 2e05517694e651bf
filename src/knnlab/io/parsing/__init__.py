"""Parse text cells into numbers, labels and timestamps."""
