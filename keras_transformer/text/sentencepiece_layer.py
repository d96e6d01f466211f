"""keras-nlp's SentencePiece layer, made to survive `keras.utils.set_random_seed`."""

import hashlib

import keras_nlp
import tensorflow as tf
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer


class _NamedModel(tf.saved_model.experimental.TrackableResource):
    """Seeding clears TensorFlow's kernels, and an unnamed resource dies with its kernel."""

    def __init__(self, proto: bytes) -> None:
        super().__init__(device="CPU")
        self._proto = proto
        _ = self.resource_handle  # Created now, and not inside the first graph that uses it.

    def _create_resource(self) -> tf.Tensor:
        name = f"sentencepiece_{hashlib.sha256(self._proto).hexdigest()}"
        return gen_sentencepiece_tokenizer.sentencepiece_op(model=self._proto, shared_name=name)


def sentencepiece_layer(proto: bytes) -> keras_nlp.tokenizers.SentencePieceTokenizer:
    layer = keras_nlp.tokenizers.SentencePieceTokenizer(proto)
    layer._sentence_piece._model_resource = _NamedModel(proto)
    return layer
