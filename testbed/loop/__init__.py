"""Playing a run, shot by shot."""
