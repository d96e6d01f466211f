"""Section 4 of the paper, and footnote 4 on √d_k, measured."""
