"""How paired conditions differ."""
