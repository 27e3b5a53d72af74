"""Finding out, before a rollout, whether it will work."""
