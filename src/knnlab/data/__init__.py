"""The dataset, its metadata and its train/test splits, as arrays."""
