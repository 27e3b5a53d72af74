"""Checks of a memory or a generator: against its contract, and against saved results."""
