"""The learned metric: monotone scaling, an additive spline model, and NCA feature weights."""
