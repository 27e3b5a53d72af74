"""Reading stories from files, in each format."""
