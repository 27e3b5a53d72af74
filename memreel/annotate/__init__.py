"""`memreel annotate`: from a film to its gold."""
