"""Camera poses, closed paths, and the route that a story follows."""
