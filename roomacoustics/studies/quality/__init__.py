"""A model of the perceived quality of coded audio, which learns from ViSQOL's scores."""

RATE_HZ = 48_000
EXCERPT_S = 8
EXCERPT_SAMPLES = EXCERPT_S * RATE_HZ
