# A sweep of the signal and model settings for estimating a room. Without --data.root the rooms are simulated.
base: room_probe.yaml
settings:
  data.chain.bits: 16
  data.val_clips_per_room: 12
  data.test_clips_per_room: 12
  data.scored_lengths_s: []
axes:
  data.chain.low_hz: [0, 300]
  data.chain.high_hz: [8000, 4000, 2000]
  quantisation:
    16 bit: {data.chain.bits: 16, data.chain.mu_law: false}
    12 bit: {data.chain.bits: 12, data.chain.mu_law: false}
    8 bit: {data.chain.bits: 8, data.chain.mu_law: false}
    8 bit mu-law: {data.chain.bits: 8, data.chain.mu_law: true}
  frame and shift:
    32 and 16 ms: {model.features.frame_ms: 32, model.features.shift_ms: 16}
    64 and 32 ms: {model.features.frame_ms: 64, model.features.shift_ms: 32}
  data.clip_s: [4, 2, 1]
  representation:
    spectrogram: {model.features.kind: spectrogram}
    mel, 24 bands: {model.features.bands: 24}
    mel, 12 bands: {model.features.bands: 12}
    13 MFCCs: {model.features.kind: mfcc, model.features.coefficients: 13}
    Gammatone, 24 bands: {model.features.kind: gammatone}
  model size:
    tiny CNN: {model.channels: [8, 8, 16, 16], model.dense: [32]}
    small CNN: {}
    ResNet-18: {model.backbone: resnet18.a1_in1k, model.learning_rate: 1.0e-3}
seeds: [0, 1]
scores: [rt60_s.mean_mult, volume_m3.mean_mult, c50_db.mae]
tolerance: 0.02
