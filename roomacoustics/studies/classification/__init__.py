"""Commands, speakers, emotions and events: one classifier, and one manifest format."""
