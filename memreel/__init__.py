"""Memreel: a closed-loop testbed for visual memory in long-video generation."""
