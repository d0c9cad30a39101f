# The CNN of Wang et al. for volume and RT60, with the paper's settings. It is meant for a GPU.
model:
  class_path: CNN
  init_args:
    joint: true
    learning_rate: 2.0e-4
    weight_decay: 1.0e-8
data:
  batch_size: 128
trainer:
  max_epochs: 2000
