"""Sweeps over signal and model settings: planning the trials, running them and reporting their scores."""
