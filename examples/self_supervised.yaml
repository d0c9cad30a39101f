# The self-supervised baseline, for about two hours of one core.
model:
  class_path: self_supervised.Wav2Vec
  init_args:
    learning_rate: 1.0e-3
    schedule: cosine
data:
  batch_size: 16
  clips_per_epoch: 4800
  val_clips_per_room: 8
  scored_lengths_s: []
  simulated_share: 0.4
  simulation: {rooms: 12000}
  typical_volumes: true
  augmentation: {room_variants: 40, speech_variants: 4, sound_variants: 5, small_collection_weight: 3, padded_share: 0.1}
trainer:
  max_epochs: 12
checkpoints:
  monitor: val/rt60_s/mean_mult
  patience: null
