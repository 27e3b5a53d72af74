"""Preflight checks for a rollout."""
