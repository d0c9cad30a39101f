# This overlay fits ast_joint.yaml's ViT-base into about three hours of processor time.
# It reads 62 long patches in place of 398.
model:
  init_args:
    patch_frames: 64
    time_stride: 64
    rt60_weight: 4
    learning_rate: 5.0e-5
    schedule: cosine
data:
  clips_per_epoch: 4800
  val_clips_per_room: 8
  simulation: {rooms: 12000}
  augmentation: {room_variants: 40, speech_variants: 4, sound_variants: 5}
trainer:
  max_epochs: 12
checkpoints:
  monitor: val/rt60_s/mean_mult
  patience: null
