"""A study of a user's table: its stages, results and report."""
