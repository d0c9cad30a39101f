# A classifier of speakers, with three convolutions and two dense layers. Give a corpus folder as --data.root.
model:
  class_path: Classifier
  init_args:
    features: {bands: 64, frame_ms: 32, shift_ms: 16}
    channels: [16, 32, 48]
    dense: [128]
data:
  manifest: speech.csv
  clip_s: 1
  # The speed is not varied, because a voice at another speed sounds like another speaker.
  variation: {speed_change: 0, noise_share: 0}
trainer:
  max_epochs: 3
