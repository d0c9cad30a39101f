# The CNN of Wang et al. for volume alone, with the paper's settings. It is meant for a GPU.
model:
  class_path: CNN
  init_args:
    joint: false
    learning_rate: 5.0e-4
    weight_decay: 1.0e-5
data:
  batch_size: 128
trainer:
  max_epochs: 1000
