# An overlay for quality.yaml: adversarial training.
data:
  attack: {training_share: 0.06}
