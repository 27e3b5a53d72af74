"""Bringing in stories and clips that were made elsewhere."""
