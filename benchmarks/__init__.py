"""Measurements of speed and of statistical behaviour. docs/speed.md has the figures."""
