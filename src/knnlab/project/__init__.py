"""Create, run, review and upgrade a study, whether it is the lesson or a study of a table."""
