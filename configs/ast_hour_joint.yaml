# An AST that trains in about an hour on a CPU. It is half of a pretrained ViT-tiny, on 62 patches in place of 398.
model:
  class_path: AST
  init_args:
    backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    pretrained: true
    depth: 6
    frequency_stride: 16
    time_stride: 16
    joint: true
    features: {window_samples: 256, hop_samples: 128, bands: 32, min_hz: 100, max_hz: 7000, phase_bands: 0}
    # RT60 has labels in nearly every room, and what it teaches carries over to volume.
    rt60_weight: 4
    learning_rate: 2.0e-4
    schedule: cosine
data:
  batch_size: 16
  clips_per_epoch: 24000
  simulation: {rooms: 10000}
trainer:
  max_epochs: 12
checkpoints:
  patience: null
