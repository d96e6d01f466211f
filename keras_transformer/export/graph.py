"""The graph that is served: raw text in, raw text out."""

import tensorflow as tf

from keras_transformer.config.settings import MAX_BEAM_SIZE, DecodeSettings
from keras_transformer.decoding.beam_search import BeamSearch
from keras_transformer.export.rows import NOT_UTF8, RowLimits
from keras_transformer.export.shrinking_search import shrinking_search
from keras_transformer.model import Transformer
from keras_transformer.special_ids import END, PAD
from keras_transformer.text.tokenizer import Tokenizer

# Source tokens times beam size that are decoded together. It bounds a request's memory.
CHUNK_TOKENS = 8192
# RE2's \s is ASCII only. U+FEFF is a byte-order mark.
_SPACE = r"[\s\p{Z}\x{feff}\x{85}\x{0b}\x{1c}-\x{1f}]"

TEXT = tf.TensorSpec([None], tf.string, name="text")
BEAM_SIZE = tf.TensorSpec([None], tf.int32, name="beam_size")


class TranslationGraph(tf.Module):
    """Every input and output has one row for each text, as TF Serving's batching demands.

    A bad row gets a message in `error` and an empty translation. It never fails its batch.
    """

    def __init__(self, model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings) -> None:
        super().__init__()
        # A SavedModel holds only what it can reach from here.
        self._weights = [weight.value for weight in model.weights]
        self._tokenizer_layer = tokenizer.layer
        self._tokenizer = tokenizer
        self._settings = settings
        self._limits = RowLimits(model.config, settings)
        without_piece = range(tokenizer.vocabulary_size, model.config.vocabulary_size)
        self._search = BeamSearch(
            model, settings.length_penalty, [*tokenizer.unwritable_ids(), *without_piece]
        )
        self.beam = tf.function(self._beam, input_signature=[TEXT, BEAM_SIZE], autograph=False)
        self.translate = tf.function(self._translate, input_signature=[TEXT], autograph=False)

    def _translate(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        return dict(self.beam(text, tf.fill(tf.shape(text), self._settings.beam_size)))

    def _beam(self, text: tf.Tensor, beam_size: tf.Tensor) -> dict[str, tf.Tensor]:
        too_long = tf.strings.length(text) > self._limits.input_bytes
        text = tf.where(too_long, "", text)
        not_utf8 = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8") != text
        not_utf8 |= tf.strings.regex_replace(text, r"\x00", "") != text  # As UTF-16 would be.
        text = _strip(tf.where(not_utf8, "", text))
        source = self._tokenizer.encode_tensor(text)
        too_long |= source.row_lengths() > self._limits.input

        error = tf.fill(tf.shape(text), "")
        for failed, message in (
            (too_long, self._limits.too_long),
            (not_utf8, NOT_UTF8),
            (
                (beam_size < 1) | (beam_size > MAX_BEAM_SIZE),
                f"beam_size is not between 1 and {MAX_BEAM_SIZE}",
            ),
        ):
            error = tf.where(failed, message, error)
        translation, score = self._decode_in_chunks(source, beam_size, (error == "") & (text != ""))
        return {"translation": translation, "score": score, "error": error}

    def _decode_in_chunks(
        self, source: tf.RaggedTensor, beam_size: tf.Tensor, wanted: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Decodes the wanted rows, longest first, together with others of their beam size."""
        lengths = tf.cast(source.row_lengths(), tf.int32)
        order = tf.argsort(lengths, direction="DESCENDING", stable=True)

        def decode_chunk(
            pending: tf.Tensor, translations: tf.Tensor, scores: tf.Tensor
        ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            beam = beam_size[pending[0]]
            room = tf.maximum(CHUNK_TOKENS // (beam * lengths[pending[0]]), 1)
            alike = tf.gather(beam_size, pending) == beam
            chosen = alike & (tf.cumsum(tf.cast(alike, tf.int32)) <= room)
            rows = tf.boolean_mask(pending, chosen)
            best = shrinking_search(
                self._search,
                tf.gather(source, rows).to_tensor(PAD),
                self._output_limits(tf.gather(lengths, rows)),
                beam,
            )
            return (
                tf.boolean_mask(pending, ~chosen),
                tf.tensor_scatter_nd_update(translations, rows[:, None], self._to_text(best.ids)),
                tf.tensor_scatter_nd_update(scores, rows[:, None], best.scores),
            )

        _, translations, scores = tf.while_loop(
            lambda pending, *_: tf.size(pending) > 0,
            decode_chunk,
            (
                tf.boolean_mask(order, tf.gather(wanted, order)),
                tf.fill(tf.shape(wanted), ""),
                tf.zeros(tf.shape(wanted)),
            ),
            parallel_iterations=1,
        )
        return translations, scores

    def _output_limits(self, source_lengths: tf.Tensor) -> tf.Tensor:
        return tf.minimum(source_lengths + self._settings.max_extra_tokens, self._limits.output)

    def _to_text(self, ids: tf.Tensor) -> tf.Tensor:
        text = self._tokenizer.decode_tensor(
            tf.ragged.boolean_mask(ids, (ids != PAD) & (ids != END))
        )
        # Byte pieces that do not add up to a character decode to U+FFFD.
        return _strip(tf.strings.regex_replace(text, "\ufffd", ""))


def _strip(text: tf.Tensor) -> tf.Tensor:
    """As `str.strip` does to the corpus."""
    return tf.strings.regex_replace(text, f"^{_SPACE}+|{_SPACE}+$", "")
