"""Detecting dependent rows: groups, time series and duplicates. See docs/splits.md."""
