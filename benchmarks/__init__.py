"""Speed and memory, as ratios to peers in the same run. See docs/reference/benchmarks.md."""

import os

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # As the commands do.
