# This overlay adds what calls do to speech: WebRTC's suppressor, RNNoise, NSNet2 and Opus. It needs the `calls` extra.
data:
  augmentation: {call_share: 0.02, nsnet2_share: 0.012, opus_share: 0.015}
