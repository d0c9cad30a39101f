# The CRNN on the paper's features, with the changes that let it learn in four hours of one core. It is the shipped
# model `crnn`. docs/experiments.md shows what the main changes gain.
model:
  class_path: CRNN
  init_args:
    joint: true
    # The paper's filters narrow to five. These cost less, and are narrow where the frames are many.
    filters: [16, 16, 16, 32, 32, 32]
    hidden: 128
    dropout: 0
    rt60_weight: 6
    muon: true
    learning_rate: 2.0e-3
    weight_decay: 0.05  # This suits Muon alone. Adam needs about 1.0e-8.
    schedule: cosine
data:
  batch_size: 64
  clips_per_epoch: 48000
  val_clips_per_room: 12
  simulated_share: 0.4
  simulation: {rooms: 12000}
  typical_volumes: true
  augmentation: {room_variants: 40, speech_variants: 4, sound_variants: 5, small_collection_weight: 3, padded_share: 0.1}
trainer:
  max_epochs: 32
checkpoints:
  # Few validation rooms have a volume, so the joint loss would choose by chance.
  monitor: val/rt60_s/mean_mult
  patience: null
