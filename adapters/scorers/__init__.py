"""The models behind the quality and revisit metrics."""
