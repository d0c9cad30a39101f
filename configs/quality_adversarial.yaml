# An overlay for quality.yaml: adversarial training, as the bundled model had.
data:
  attack: {training_share: 0.06}
