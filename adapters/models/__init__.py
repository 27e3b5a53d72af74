"""Encoders, detectors and recognisers."""
