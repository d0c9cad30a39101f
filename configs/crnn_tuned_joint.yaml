# The CRNN on the paper's features, with the changes that let it learn within two hours of one core.
# docs/experiments.md shows what the main ones gain.
model:
  class_path: CRNN
  init_args:
    joint: true
    # The paper's filters narrow to five. These cost about as much, and are narrow where the frames are many.
    filters: [16, 16, 16, 32, 32, 32]
    hidden: 128
    dropout: 0
    rt60_weight: 4
    muon: true
    learning_rate: 2.0e-3
    weight_decay: 0.05  # This suits Muon alone. Adam needs about 1.0e-8.
    schedule: cosine
data:
  batch_size: 32
  clips_per_epoch: 48000
  val_clips_per_room: 12
  simulation: {rooms: 12000}
  augmentation: {room_variants: 20, speech_variants: 2, sound_variants: 2}
trainer:
  max_epochs: 6
checkpoints:
  # Few validation rooms have a volume, so the joint loss would choose by chance.
  monitor: val/rt60_s/mean_mult
  patience: null
