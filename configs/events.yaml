# A classifier of audio events, with three convolutions and three dense layers. Give --data.root.
model:
  class_path: Classifier
  init_args:
    features: {frame_ms: 32, shift_ms: 16}
    channels: [16, 32, 64]
    dense: [128, 64]
    mask_share: 0.15
data:
  manifest: events.csv
  clip_s: 1.5
trainer:
  max_epochs: 2
