# The bundled model, trained further on your own rooms. --init_from FOLDER starts from another estimator.
init_from: bundled
model:
  init_args:
    learning_rate: 2.0e-4
data:
  batch_size: 32
  clips_per_epoch: 6400
  # Simulated rooms and the effects keep the model from forgetting what your corpus lacks.
  simulated_share: 0.5
  snrs_db: [0, 5, 10, 15, 20, 30, 60]
  typical_volumes: true
  snr_while_talking: true
  augmentation:
    room_variants: 20
    music_share: 0.1
    noise_only_share: 0.06
    pause_share: 0.15
    longest_pause: 0.93
    capture_share: 0.22
    processed_share: 0.22
    echo_share: 0.06
    close_share: 0.05
    dry_share: 0.035
    snr_spread_db: 3
trainer:
  max_epochs: 5
