"""Loading a user's own classes, and knowing their code."""
