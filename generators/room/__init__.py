"""The room: a simulator for stories that follow a camera."""
