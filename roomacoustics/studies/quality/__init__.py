"""The perceived quality of coded audio, learnt from ViSQOL."""

RATE_HZ = 48_000
EXCERPT_S = 8
EXCERPT_SAMPLES = EXCERPT_S * RATE_HZ
