# The quality model. Give --data.root, a folder that `roomacoustics data pairs` wrote.
model:
  class_path: Quality
trainer:
  max_epochs: 30
checkpoints:
  patience: null
