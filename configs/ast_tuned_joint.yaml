# The AST on the paper's features, with the changes that let it learn in four hours of one core. It is half of a
# pretrained ViT-tiny, on 124 long patches in place of 398. It is the shipped model `ast`.
model:
  class_path: AST
  init_args:
    backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    pretrained: true
    depth: 6
    patch_frames: 32
    time_stride: 32
    joint: true
    rt60_weight: 6
    muon: true
    learning_rate: 1.0e-3
    weight_decay: 0.05  # This suits Muon alone. Adam needs about 1.0e-7.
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
  max_epochs: 26
checkpoints:
  # Few validation rooms have a volume, so the joint loss would choose by chance.
  monitor: val/rt60_s/mean_mult
  patience: null
