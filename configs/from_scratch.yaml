# This overlay trains an AST without its ImageNet weights.
model:
  init_args:
    pretrained: false
