"""Puts a model among the versions without a gate. Any test may import it."""

from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import list_versions


def publish(model, versions, number, /, *corpus_records, **manifest):
    served = max(list_versions(versions), default=0)
    released = Registry(versions).release(model, served, *corpus_records, **manifest)
    return released.rename(versions / str(number))


def publish_canary(model, versions, compared_with, /, **manifest):
    return Registry(versions).release(model, compared_with, canary=True, **manifest)


def roll_back(versions, to=None):
    """Gives the new version's number. The model is not loaded."""
    return Registry(versions).rollback(to, check=lambda model: None)[0]
