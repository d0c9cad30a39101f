"""The third estimator, which is the bundled model."""
