# This overlay trains and scores on the corpus's music.
data:
  augmentation: {music_share: 1, synthetic_music_share: 0}
  scored_sound: music
