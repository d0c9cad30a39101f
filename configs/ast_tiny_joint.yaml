# The AST on ViT-tiny and the paper's features, for small machines.
model:
  class_path: AST
  init_args:
    backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    pretrained: true  # Give --model.pretrained false to train from scratch.
    joint: true
    learning_rate: 1.0e-4
    schedule: cosine
data:
  batch_size: 16
  clips_per_epoch: 4800
  val_clips_per_room: 12
trainer:
  max_epochs: 8
