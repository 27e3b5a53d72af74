"""Other people's systems, memories and clips."""
