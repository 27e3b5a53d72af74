"""Rates, as pure functions of verdicts and gold."""
