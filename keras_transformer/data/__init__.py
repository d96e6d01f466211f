"""Corpora: finding, reading, cleaning, storing and batching them."""
