"""Corpus folders and their manifests."""
