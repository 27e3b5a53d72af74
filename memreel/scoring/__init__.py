"""`memreel score`: run a judge and measures on a study's saved shots."""
