"""Pairing of runs and shots across conditions, and the choice of baselines."""
