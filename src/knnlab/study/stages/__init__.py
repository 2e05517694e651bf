"""One module for each stage in the dvc.yaml of a study of a table."""
