"""Cross-validation, hyperparameter search and the estimate of generalization."""
