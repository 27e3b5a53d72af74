"""Import stories and clips that were made elsewhere."""
