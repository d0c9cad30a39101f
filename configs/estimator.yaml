# The bundled model. docs/model.md has the command that made it.
model:
  class_path: Estimator
data:
  batch_size: 32
  clips_per_epoch: 48000
  simulated_share: 0.4
  simulation: {rooms: 12000}
  noises: [white, white, recorded, recorded, recorded, recorded, babble]
  snrs_db: [-2, 0, 2, 5, 8, 11, 15, 20, 25, 30, 40, 60]
  hold_out_volumes: true
  augmentation:
    room_variants: 40
    speech_variants: 4
    sound_variants: 16
    music_share: 0.16
    noise_only_share: 0.04
    pause_share: 0.08
    capture_share: 0.35
trainer:
  max_epochs: 16
checkpoints:
  patience: null
