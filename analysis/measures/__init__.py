"""Measures taken from pixels by encoders and detectors, rather than by a judge."""
