# A small model that trains in a minute or two on a CPU. It is the CNN, on a third of the paper's frames and no phase.
model:
  class_path: CNN
  init_args:
    joint: true
    features: {window_samples: 192, hop_samples: 96, bands: 12, max_hz: 4000, phase_bands: 0}
    dropout: 0.1
    learning_rate: 3.0e-3
    schedule: cosine
data:
  batch_size: 16
  clips_per_epoch: 3200
  val_clips_per_room: 12
  test_clips_per_room: 12
  simulation: {rooms: 600}
trainer:
  max_epochs: 3
