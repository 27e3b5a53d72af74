"""The rollout loop, which generates a run shot by shot."""
