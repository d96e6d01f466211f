"""The translation memory: its index, and finding a text in it."""
