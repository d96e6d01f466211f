"""Writing to disk safely."""
