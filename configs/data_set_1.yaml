# This overlay gives data set I of Wang et al., which is 32,000 fixed clips split 6:2:2.
data:
  fixed_clips: 19200
  clips_per_epoch: 19200
  scored_clips: 6400
  noises: [white, babble]
  # The paper has 30 simulated rooms among 85.
  simulation: {rooms: 30}
  simulated_share: 0.35
