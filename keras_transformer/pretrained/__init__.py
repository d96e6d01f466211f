"""Marian and T5 checkpoints in the format of `transformers`, in and out."""
