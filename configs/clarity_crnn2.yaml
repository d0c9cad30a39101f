# The CRNN2 of Callens and Cernak, on speech. For music, add with_music.yaml or music_only.yaml.
model:
  class_path: Clarity
  init_args:
    variant: crnn2
data:
  batch_size: 64
  clip_s: 8
  noises: [white]
  snrs_db: [0, 5, 10, 15]
  simulated_share: 0
  max_rt60_s: 4
  scored_lengths_s: []
trainer:
  max_epochs: 200
checkpoints:
  patience: 15
