"""`report.html`: what a run did, from ML Metadata and the artifacts that it names."""
