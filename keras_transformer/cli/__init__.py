"""The `keras-transformer` command. TensorFlow is imported only once the input has been checked."""

import os

from keras_transformer.own_packages import claim

# TensorFlow leaves oneDNN off on CPUs from before 2019, though it is faster there too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Beam starts its workers with `python -m`, which would import a user's `components` folder.
os.environ.setdefault("PYTHONSAFEPATH", "1")
claim("serving", "components", "pipeline")
