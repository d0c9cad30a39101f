# A classifier of spoken commands, with four convolutions and two dense layers. Give --data.root.
model:
  class_path: Classifier
  init_args:
    channels: [16, 32, 48, 48]
    dense: [64]
    mask_share: 0.15
data:
  manifest: commands.csv
  clip_s: 1
trainer:
  max_epochs: 8
