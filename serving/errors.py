"""What a failed call of the client raises."""

from keras_transformer.errors import ServingError

__all__ = ["ServingError"]
