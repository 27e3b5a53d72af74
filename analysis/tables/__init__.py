"""Tables and figures, rebuilt from frozen JSON alone."""
