"""A memory that keeps a record per entity, and hands over only what is still true."""
