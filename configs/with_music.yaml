# This overlay takes half of the training clips from the corpus's music. Validation stays on speech.
data:
  augmentation: {music_share: 0.5, synthetic_music_share: 0}
