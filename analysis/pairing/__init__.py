"""Which runs and shots count, and which is compared with which."""
