"""Whether a model remembers a place or an object after the camera leaves and returns."""
