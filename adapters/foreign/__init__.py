"""Adapters for third-party systems, memories and clips."""
