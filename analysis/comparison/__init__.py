"""Pairing conditions, and working out how they differ."""
