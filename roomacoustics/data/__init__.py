"""From a corpus to batches: banks, the clip plan and mixing."""
