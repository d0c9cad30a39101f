# The AST of Wang et al. for volume alone, with the paper's settings. It is meant for a GPU.
model:
  class_path: AST
  init_args:
    backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k
    pretrained: true  # Give --model.pretrained false to train from scratch.
    joint: false
    learning_rate: 5.0e-6
    weight_decay: 1.0e-5
data:
  batch_size: 16
trainer:
  max_epochs: 150
