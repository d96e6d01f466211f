"""Writing safely, to disk or to a bucket."""
