"""One SentencePiece vocabulary for both languages, as TensorFlow ops."""

import io
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import sentencepiece
import tensorflow as tf
from more_itertools import spy

from keras_transformer import special_ids
from keras_transformer.errors import InputError
from keras_transformer.text.pairs import checked_pairs, checked_texts
from keras_transformer.text.pieces import load_pieces
from keras_transformer.text.placeholders import PLACEHOLDERS
from keras_transformer.text.sentencepiece_layer import sentencepiece_layer

# A larger corpus is sampled, so memory does not grow with it.
MAX_TRAINING_SENTENCES = 2_000_000
_PLACEHOLDER = re.compile(f"[{PLACEHOLDERS}]")  # They must stay byte pieces.


class Tokenizer:
    """Byte-pair encoding with byte fallback and no normalisation: no character is unknown."""

    def __init__(self, proto: bytes) -> None:
        """`proto` is a serialized SentencePiece model. Use `train` or `load`."""
        self._proto = proto
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
        self.layer = sentencepiece_layer(proto)
        self.encode_tensor = tf.function(
            self._encode, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )
        self.decode_tensor = tf.function(
            self.layer.detokenize,
            input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)],
            autograph=False,
        )

    @classmethod
    def train(
        cls, pairs: Iterable[tuple[str, str]], vocabulary_size: int, *, symbols: Sequence[str] = ()
    ) -> "Tokenizer":
        """Learns from both sides of `pairs`. A small corpus may give fewer pieces than asked.

        Each of `symbols` becomes a piece that is never cut or merged.
        """
        _, pairs = spy(checked_pairs(pairs))  # A bad first pair is refused before SentencePiece.
        proto = io.BytesIO()
        sentencepiece.set_random_generator_seed(1)
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(
                    _PLACEHOLDER.sub("", text) for text in itertools.chain.from_iterable(pairs)
                ),
                model_writer=proto,
                model_type="bpe",
                vocab_size=int(vocabulary_size),
                hard_vocab_limit=False,
                byte_fallback=True,
                user_defined_symbols=list(symbols),
                character_coverage=0.9999,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                input_sentence_size=MAX_TRAINING_SENTENCES,
                pad_id=special_ids.PAD,
                unk_id=special_ids.UNKNOWN,
                bos_id=special_ids.START,
                eos_id=special_ids.END,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise InputError(
                    f"A vocabulary of {vocabulary_size:,} pieces cannot hold this corpus's "
                    f"characters. Set vocabulary.size above {needed[1]}."
                ) from None
            raise InputError(f"SentencePiece cannot learn from this corpus: {error}") from None
        return cls(proto.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Tokenizer":
        return cls(load_pieces(path).serialized_model_proto())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a standard SentencePiece model file."""
        Path(path).write_bytes(self._proto)

    @property
    def vocabulary_size(self) -> int:
        return int(self.processor.get_piece_size())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, closed by the end token."""
        plain = list(map(str, checked_texts(texts, "encode")))  # SentencePiece refuses subclasses.
        # The ids of `encode_tensor`, in half the time.
        return list(self.processor.encode(plain, add_eos=True))

    def encode_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[list[int], list[int]]]:
        sources, targets = zip(*pairs, strict=True)
        return list(zip(self.encode(sources), self.encode(targets), strict=True))

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        rows = tf.ragged.constant(ids, tf.int32, ragged_rank=1)
        return [text.decode() for text in self.decode_tensor(rows).numpy()]

    def pieces(self) -> list[str]:
        """The text of each id."""
        return list(self.processor.id_to_piece(list(range(self.vocabulary_size))))

    def unwritable_ids(self) -> list[int]:
        """Ids that no translation may contain: markers, and bytes that would break its line."""
        line_breaking = self.processor.piece_to_id(["<0x00>", "<0x0A>", "<0x0D>"])
        return [special_ids.PAD, special_ids.UNKNOWN, special_ids.START, *line_breaking]

    def _encode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        ends = tf.fill([tf.size(texts), 1], special_ids.END)
        return tf.concat([self.layer.tokenize(texts), ends], axis=1)
