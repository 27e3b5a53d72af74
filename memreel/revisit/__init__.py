"""Measuring clips on the revisit suites."""
