# This overlay for quality.yaml adds adversarial training, which the bundled quality model had.
data:
  attack: {training_share: 0.06}
