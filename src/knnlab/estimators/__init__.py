"""The scikit-learn estimators, and `load_model`, which returns a study's model as one."""
