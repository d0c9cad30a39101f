# This overlay keeps the Gammatone magnitudes and leaves out the phase rows.
model:
  init_args:
    features: {phase_bands: 0}
