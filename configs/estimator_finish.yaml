# This overlay is the bundled model's second stage of training. Give it after estimator.yaml, with --init_from.
# It adds Opus, which is too slow for the first stage.
seed_everything: 1
model:
  init_args:
    learning_rate: 3.0e-4
data:
  augmentation: {opus_share: 0.12}
trainer:
  max_epochs: 2
