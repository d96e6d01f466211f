"""The token ids that every vocabulary reserves."""

PAD = 0
UNKNOWN = 1
START = 2
END = 3
