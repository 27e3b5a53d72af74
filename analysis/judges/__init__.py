"""Judges, their rosters, and the files that keep their verdicts."""
