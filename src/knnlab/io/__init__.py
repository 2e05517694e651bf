"""Read files and data frames into datasets. The entry point is `training_table.read_dataset`."""
