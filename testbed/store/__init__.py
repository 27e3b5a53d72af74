"""A run's folder: its records, and reading, writing and resuming it."""
