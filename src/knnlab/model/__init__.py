"""The fitted k-NN model, its calibration and prediction intervals, and its file format."""
