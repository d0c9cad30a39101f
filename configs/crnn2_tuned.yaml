# The CRNN2 of Callens and Cernak, on our clips and labels, for two hours of one core. It is the shipped model `crnn2`.
model:
  class_path: Clarity
  init_args:
    variant: crnn2
    targets: [rt60_s, c50_db, c80_db, drr_db]
    dropout: 0
    learning_rate: 2.0e-3
    schedule: cosine
data:
  batch_size: 64
  clips_per_epoch: 48000
  val_clips_per_room: 12
  # The network fits RT60 in seconds, so a few longer decays would outweigh all other rooms.
  max_rt60_s: 4
  simulated_share: 0.4
  simulation: {rooms: 12000}
  augmentation: {room_variants: 40, speech_variants: 4, sound_variants: 5, small_collection_weight: 3, padded_share: 0.1}
trainer:
  max_epochs: 24
checkpoints:
  patience: null
