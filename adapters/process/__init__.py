"""Running a memory or a generator in another interpreter."""
