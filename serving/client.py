"""The client for TF Serving and for the embedded server. It does not import TensorFlow."""

from keras_transformer.inference.client import Client

__all__ = ["Client"]
