# An overlay: the Gammatone magnitudes without the phase rows.
model:
  init_args:
    features: {phase_bands: 0}
