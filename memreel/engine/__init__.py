"""From settings to finished work. Private: programs use the names in `memreel`."""
