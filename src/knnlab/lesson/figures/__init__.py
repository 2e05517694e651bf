"""The plotting functions of the lesson's report. Each draws on the `axes` that it is given."""
