"""The stages by which a film becomes gold."""
