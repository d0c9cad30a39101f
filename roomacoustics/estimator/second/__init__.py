"""The estimator of release 0.4 and earlier, whose model folders and checkpoints users have."""
