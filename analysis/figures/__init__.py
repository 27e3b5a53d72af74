"""Figures for a paper, from frozen results."""
