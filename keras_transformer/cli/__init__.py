"""The `keras-transformer` command. TensorFlow is imported only once the input has been checked."""

import os

# TensorFlow leaves oneDNN off on CPUs from before 2019, though it is faster there too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
