"""The way from a corpus to training batches: banks of signals, a plan for each clip, and mixing."""
