"""The `Engine` interface, through which servers, the gate and commands run any model format."""

import abc
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.inference.signature import Columns, Signatures
from keras_transformer.inference.work_limits import MAX_BATCH_WORK, split_by_work
from keras_transformer.tasks.task import Task

if TYPE_CHECKING:  # Most commands start without TensorFlow.
    from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef


class Engine(Signatures, abc.ABC):
    """A subclass says which signatures it has, and runs one of them on a batch."""

    signatures: Mapping[str, "SignatureDef"]

    @abc.abstractmethod
    def run(
        self, signature: str, inputs: Columns, timeout: float = math.inf, thread: int = 0
    ) -> Columns:
        """Gives a NumPy array for each output, with a row for each text.

        Args:
            signature: One of `signatures`.
            inputs: A value for each row, under each input's name.
            timeout: Seconds after which an engine that can stop raises `TimeoutError`.
            thread: 0 or 1. A server runs two batches side by side, each under its own number.
        """

    def _answer_as(self, task: Task, settings: DecodeSettings) -> None:
        """Tells `translate` what to parse and to check for this model."""
        self.protects_spans = settings.protect_spans
        self.find_faults = task.fault_finder(language=settings.target_language)

    def close(self) -> None:
        """Frees the model, and cancels running batches if the engine can."""

    def missing_signature_message(self, signature: str) -> str:
        """The error message for a standard signature that this model lacks."""
        advice = " `keras-transformer export --format savedmodel` adds it." * (
            signature == "memory"
        )
        return f"This model has no signature {signature!r}.{advice}"

    def _require_signature(self, signature: str) -> None:
        if signature not in self.signatures:
            raise InputError(self.missing_signature_message(signature))

    def _predict(self, signature: str, inputs: Columns) -> list[Columns]:
        self._require_signature(signature)
        return [self.run(signature, part) for part in split_by_work(inputs, MAX_BATCH_WORK)]
