# The bundled model, from random weights. scripts/make_estimator.py adds estimator_calls.yaml, and exports it.
model: ThirdEstimator
data:
  batch_size: 64
  clips_per_epoch: 48000
  val_clips_per_room: 24
  simulated_share: 0.4
  simulation: {rooms: 12000}
  noises: [white, white, white, recorded, recorded, recorded, recorded, recorded, babble]
  snrs_db: [-1, 0, 3, 6, 10, 13, 17, 21, 26, 31, 40, 55]
  typical_volumes: true
  snr_while_talking: true
  augmentation:
    room_variants: 40
    speech_variants: 4
    sound_variants: 5
    small_collection_weight: 3
    music_share: 0.12
    synthetic_music_share: 0.4
    noise_only_share: 0.06
    hard_noise_share: 0.25
    pause_share: 0.15
    longest_pause: 0.93
    capture_share: 0.2
    processed_share: 0.17
    masked_share: 0.03
    echo_share: 0.06
    close_share: 0.07
    dry_share: 0.045
    reply_share: 0.08
    background_music_share: 0.03
    noise_in_room_share: 0.2
    snr_spread_db: 3
trainer:
  max_epochs: 50
checkpoints:
  patience: null
