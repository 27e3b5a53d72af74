"""Planning a sweep's jobs, and playing them."""
