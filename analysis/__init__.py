"""Judges, rates, statistics, tables and the report. Its public face is the `memreel` command."""

__all__: list[str] = []
