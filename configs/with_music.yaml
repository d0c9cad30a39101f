# An overlay: half of the training clips are the corpus's music. Validation stays on speech.
data:
  augmentation: {music_share: 0.5, synthetic_music_share: 0}
