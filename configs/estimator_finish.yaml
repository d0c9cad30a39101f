# An overlay for estimator.yaml and --init_from: the bundled model's second stage, with a codec too slow for the first.
seed_everything: 1
model:
  init_args:
    learning_rate: 3.0e-4
data:
  augmentation: {opus_share: 0.12}
trainer:
  max_epochs: 2
