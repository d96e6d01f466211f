"""Runs a Keras model in this process, through the same graph that an export saves."""

import math

import tensorflow as tf

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.graph import TranslationGraph
from keras_transformer.inference.signature import Columns
from keras_transformer.inference.signature_tensors import TENSOR_TYPES, describe_signatures
from keras_transformer.model import Transformer
from keras_transformer.tasks.task import Task
from keras_transformer.text.tokenizer import Tokenizer


class KerasEngine(Engine):
    """Reads the model's weights at each call, so it stays current while the model trains."""

    def __init__(
        self, model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings, task: Task
    ) -> None:
        if tokenizer.vocabulary_size > model.config.vocabulary_size:
            raise InputError(
                f"The tokenizer has {tokenizer.vocabulary_size:,} pieces, and the model only "
                f"{model.config.vocabulary_size:,}. Use the tokenizer that it was trained with."
            )
        if tokenizer.special_ids != model.config.special_ids:
            raise InputError(
                f"The tokenizer has {tokenizer.special_ids}, and the model "
                f"{model.config.special_ids}. Give its config special_ids=tokenizer.special_ids."
            )
        self.model, self.tokenizer, self.settings, self.task = model, tokenizer, settings, task
        self._answer_as(task, settings)
        self.graph = TranslationGraph(model, tokenizer, settings, task)
        self.functions = self.graph.serving_signatures()
        self.signatures = describe_signatures(self.functions)

    def run(
        self, signature: str, inputs: Columns, timeout: float = math.inf, thread: int = 0
    ) -> Columns:
        tensors = {name: tf.constant(inputs[name], TENSOR_TYPES[name]) for name in inputs}
        return {name: each.numpy() for name, each in self.functions[signature](**tensors).items()}
