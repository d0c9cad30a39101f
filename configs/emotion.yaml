# A classifier of emotion in speech, with two convolutions of 5 x 5 and two dense layers. Give --data.root.
model:
  class_path: Classifier
  init_args:
    channels: [16, 32]
    kernel: 5
    dense: [128]
    mask_share: 0.15
data:
  manifest: emotion.csv
  clip_s: 1
trainer:
  max_epochs: 2
