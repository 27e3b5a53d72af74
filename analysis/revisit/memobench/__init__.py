"""MemoBench: an object leaves the view and comes back, against a reference video."""
