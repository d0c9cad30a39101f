"""The third estimator, which is to follow the bundled model."""
