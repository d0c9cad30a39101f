# The AST on the paper's features, made to learn within two hours of one core. It is half of a pretrained ViT-tiny,
# on 62 long patches in place of 398.
model:
  class_path: AST
  init_args:
    backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    pretrained: true
    depth: 6
    patch_frames: 64
    time_stride: 64
    joint: true
    rt60_weight: 4
    learning_rate: 4.0e-4
    weight_decay: 1.0e-7
    schedule: cosine
data:
  batch_size: 128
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
