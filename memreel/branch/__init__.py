"""Rendering a study's shots again with other references."""
