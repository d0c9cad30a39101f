# A small CNN on rooms, whose front end and size can be swept.
model:
  class_path: RoomProbe
  init_args:
    features: {bands: 24, frame_ms: 32, shift_ms: 16}
    channels: [16, 32, 48, 48]
    dense: [64]
    dropout: 0
data:
  batch_size: 16
  clips_per_epoch: 8000
  val_clips_per_room: 12
  test_clips_per_room: 12
  scored_lengths_s: []
trainer:
  max_epochs: 2
