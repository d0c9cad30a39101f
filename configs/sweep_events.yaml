# A sweep of the signal and model settings for classifying audio events. Give --data.root.
base: events.yaml
settings:
  data.chain.bits: 16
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
  data.clip_s: [1.5, 0.5]
  hop:
    half a clip: {}
    a whole clip: {data.hop_s: 1.5}
  representation:
    spectrogram: {model.features.kind: spectrogram}
    mel, 40 bands: {model.features.bands: 40}
    mel, 16 bands: {model.features.bands: 16}
    13 MFCCs: {model.features.kind: mfcc, model.features.coefficients: 13}
    Gammatone, 40 bands: {model.features.kind: gammatone}
  model size:
    tiny CNN: {model.channels: [8, 8, 16], model.dense: [32]}
    small CNN: {}
    ResNet-18: {model.backbone: resnet18.a1_in1k, model.learning_rate: 1.0e-3}
folds: [1, 2, 3, 4, 5]
scores: [accuracy, clip_accuracy]
tolerance: 0.02
