"""Classifying commands, speakers, emotions and events, all with one classifier and one manifest format."""
