# This overlay gives data set II of Wang et al., which is data set I and 4,800 noise-free clips with SpecAugment.
data:
  fixed_clips: 24000
  clips_per_epoch: 24000
  augmentation: {spec_augment_share: 0.2}
  scored_clips: 6400
  noises: [white, babble]
  simulation: {rooms: 30}
  simulated_share: 0.35
