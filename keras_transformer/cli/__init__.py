"""The `keras-transformer` command. TensorFlow is imported only once the input has been checked."""
