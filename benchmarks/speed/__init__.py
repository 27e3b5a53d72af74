"""The ratios that `python -m benchmarks` measures."""
