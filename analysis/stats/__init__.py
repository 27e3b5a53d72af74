"""The paired story bootstrap, and what builds on it."""
