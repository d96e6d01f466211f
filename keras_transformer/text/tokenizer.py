"""The vocabulary: from text to token ids and back, in Python and as TensorFlow ops."""

import io
import itertools
import json
import math
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import sentencepiece
import tensorflow as tf
from more_itertools import chunked, spy
from pydantic import BaseModel

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.errors import InputError, require_format
from keras_transformer.runtime.private_apis import sentencepiece_layer, tokenize_with_offsets
from keras_transformer.text.spelling import Speller
from keras_transformer.text.user_text import checked_pairs, checked_texts

# Of the zip archive. A vocabulary without a `PieceTable` is saved as a plain SentencePiece model.
FORMAT_VERSION = 2
# These replace text that must not be translated. Real text has no use for them, and every
# vocabulary from `Tokenizer.train` has them as byte pieces.
PLACEHOLDERS = "\x01\x02\x03\x04\x05\x06\x07\x08"
# A larger corpus is sampled, so memory does not grow with it.
MAX_TRAINING_SENTENCES = 2_000_000
# Removed from training text, so that they stay byte pieces.
_PLACEHOLDER = re.compile(f"[{PLACEHOLDERS}]")
_ARCHIVE_FILES = "source.model", "target.model", "pieces.json"
_ENCODE_BATCH = 1024
_MISSING_RARITY = 15.0  # The cost of a missing piece: more than that of any real piece.


class PieceTable(BaseModel):
    """A pretrained model's token ids and conventions, which its SentencePiece models lack."""

    format_version: int = FORMAT_VERSION
    pieces: list[str]  # By id.
    special_ids: SpecialIds
    source_prefix: str = ""  # Goes before every source, to select the target language.
    # Words to use as placeholders, since the model never saw `PLACEHOLDERS`.
    stand_ins: list[str] = []
    # From `learn_spellings`, for the letters that have no piece.
    spellings: dict[str, str] = {}
    added_symbols: list[str] = []  # The pieces of punctuation and symbols that fine-tuning added.

    def stored(self) -> bytes:
        """As JSON. A format 1 table must keep its exact bytes, since model ids hash them."""
        later = {"spellings", "added_symbols"} if self.format_version == 1 else None
        return self.model_dump_json(exclude=later).encode()


class SideTokenizer:
    """Tokenizes one side, source or target, and maps SentencePiece's ids to the model's."""

    def __init__(self, proto: bytes, table: PieceTable | None, prefix: str = "") -> None:
        self.proto = proto
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
        self.layer = sentencepiece_layer(proto)
        self.own_pieces: list[str] = self.processor.id_to_piece(list(range(len(self.processor))))
        self.special_ids = table.special_ids if table else _special_ids_of(self.processor)
        self._byte_pieces = list(filter(self.processor.is_byte, range(len(self.processor))))
        # From SentencePiece's ids to the model's, and back. -1 marks a piece that this side lacks.
        self._to_model_id: list[int] = []
        self._to_sentencepiece_id: list[int] = []
        self._prefix: list[int] = []
        if table:
            ids = {piece: n for n, piece in enumerate(table.pieces)}
            piece_ids = {piece: n for n, piece in enumerate(self.own_pieces)}
            self._to_model_id = [
                ids.get(piece, self.special_ids.unknown) for piece in self.own_pieces
            ]
            self._to_sentencepiece_id = [piece_ids.get(piece, -1) for piece in table.pieces]
            if prefix:  # Marian's prefix is a single piece that SentencePiece does not know.
                self._prefix = [ids[prefix]] if prefix in ids else self.encode([prefix])[0][:-1]
        texts, rows = tf.TensorSpec([None], tf.string), tf.RaggedTensorSpec([None, None], tf.int32)
        # Outside a graph, the layer would give lists.
        self._tokenize = tf.function(self.layer.tokenize, input_signature=[texts], autograph=False)
        self.encode_tensor = tf.function(self._encode, input_signature=[texts], autograph=False)
        self.decode_tensor = tf.function(self._decode, input_signature=[rows], autograph=False)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of `encode_tensor`, in half the time. The end token closes each row."""
        rows = self.processor.encode(list(map(str, texts)))  # SentencePiece refuses subclasses.
        if self._to_model_id:
            rows = [[self._to_model_id[piece_id] for piece_id in row] for row in rows]
        return [[*self._prefix, *row, self.special_ids.end] for row in rows]

    def decode(self, ids: Iterable[int]) -> str:
        """The inverse of `encode`, so a row's prefix is left out."""
        ids = itertools.islice(ids, len(self._prefix), None)
        piece_ids = (
            (self._to_sentencepiece_id[each] for each in ids) if self._to_sentencepiece_id else ids
        )
        return str(
            self.processor.decode([int(piece_id) for piece_id in piece_ids if piece_id >= 0])
        )

    def is_unreadable(self, texts: tf.Tensor) -> tf.Tensor:
        """For each text, whether it needs a piece that the vocabulary lacks.

        With byte fallback, that means a non-ASCII letter that has no piece of its own.
        """
        letters = tf.strings.regex_replace(texts, r"[\x00-\x7f]|\PL", "")
        piece_ids = self._tokenize(letters if self._byte_pieces else texts)
        return tf.reduce_any(tf.gather(self._is_missing(), piece_ids), axis=1)

    def rarity(self, texts: tf.Tensor) -> tf.Tensor:
        """About -log p of each text, by Zipf's law: SentencePiece numbers common pieces first."""
        piece_ids = self._tokenize(texts)
        ranks = tf.cast(piece_ids - len(self._byte_pieces), tf.float32)
        costs = tf.math.log(10 * tf.maximum(ranks, 1))
        missing = tf.cast(tf.gather(self._is_missing(), piece_ids), tf.float32)
        return tf.reduce_sum(costs + missing * _MISSING_RARITY, axis=1)

    def encode_with_offsets(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One text's ids, and its tokens' byte offsets. Prefix and end token have none."""
        piece_ids, starts, ends = tokenize_with_offsets(self.layer, text)
        ids = (
            tf.gather(tf.constant(self._to_model_id), piece_ids) if self._to_model_id else piece_ids
        )
        prefix = tf.constant(self._prefix, tf.int32)
        return tf.concat([prefix, ids, [self.special_ids.end]], 0), starts, ends

    @property
    def prefix_length(self) -> int:
        return len(self._prefix)

    def _is_missing(self) -> tf.Tensor:
        """For each SentencePiece id, whether it is a byte piece or maps to the unknown id."""
        missing = (
            np.array(self._to_model_id or range(len(self.own_pieces))) == self.special_ids.unknown
        )
        missing[self._byte_pieces] = True
        return tf.constant(missing)

    def _encode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        ids = self.layer.tokenize(texts)
        if self._to_model_id:
            ids = tf.gather(tf.constant(self._to_model_id), ids)
        if self._prefix:
            ids = tf.concat([tf.tile([self._prefix], [tf.size(texts), 1]), ids], axis=1)
        return tf.concat([ids, tf.fill([tf.size(texts), 1], self.special_ids.end)], axis=1)

    def _decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        if self._to_sentencepiece_id:
            piece_ids = tf.gather(tf.constant(self._to_sentencepiece_id), ids)
            ids = tf.ragged.boolean_mask(piece_ids, piece_ids >= 0)
        return self.layer.detokenize(ids)


class Tokenizer:
    """A subword vocabulary that both languages share. Get one from `train` or `load`.

    Args:
        proto: A serialized SentencePiece model, which tokenizes the source.
        target_proto: Another for the target, if that has its own. It needs a `table`.
        table: Each id's piece, and the special ids. By default they are those of `proto`.

    Example:
        tokenizer = Tokenizer.train(corpus.train, vocabulary_size=8000)
        tokenizer.decode(tokenizer.encode(["Ein Hund."]))
    """

    def __init__(
        self, proto: bytes, target_proto: bytes | None = None, table: PieceTable | None = None
    ) -> None:
        is_shared = target_proto in (None, proto)
        if not (is_shared or table):
            raise InputError("Two SentencePiece models need a table that numbers their pieces.")
        self.table = table
        prefix = table.source_prefix if table else ""
        self.target = SideTokenizer(target_proto or proto, table)
        is_same_side = is_shared and not prefix
        self.source = self.target if is_same_side else SideTokenizer(proto, table, prefix)
        self.special_ids = self.source.special_ids
        self.stand_ins = table.stand_ins if table else []
        self.spell = Speller(table.spellings, table.added_symbols) if table else Speller({}, [])

    @classmethod
    def train(
        cls, pairs: Iterable[tuple[str, str]], vocabulary_size: int, *, symbols: Sequence[str] = ()
    ) -> "Tokenizer":
        """Learns byte-pair encoding with byte fallback and no normalisation: nothing is unknown.

        Args:
            pairs: `(source, target)` sentences. One vocabulary is learned from both sides.
            vocabulary_size: The most pieces. A small corpus may give fewer.
            symbols: Pieces that are never split or merged.
        """
        # Checks the first pair now, before SentencePiece can wrap the error.
        _, pairs = spy(checked_pairs(pairs))
        proto, ids = io.BytesIO(), SpecialIds()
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
                pad_id=ids.pad,
                unk_id=ids.unknown,
                bos_id=ids.start,
                eos_id=ids.end,
                minloglevel=2,
            )
        except (RuntimeError, TypeError, ValueError) as error:
            if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise InputError(
                    f"A vocabulary of {vocabulary_size:,} pieces cannot hold this corpus's "
                    f"characters. Set vocabulary.size above {needed[1]}."
                ) from None
            raise InputError(f"SentencePiece cannot learn from this corpus: {error}") from None
        return cls(proto.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Tokenizer":
        """Reads what `save` wrote.

        Args:
            path: The file.
        """
        sentencepiece.set_min_log_level(2)
        try:
            if not zipfile.is_zipfile(path):
                return cls(_checked_proto(Path(path).read_bytes()))
            with zipfile.ZipFile(path) as archive:
                source, target, table = map(archive.read, _ARCHIVE_FILES)
            require_format(json.loads(table)["format_version"], FORMAT_VERSION, path)
            parsed = PieceTable.model_validate_json(table)
            return cls(_checked_proto(source), _checked_proto(target), parsed)
        except InputError:
            raise
        except (FileNotFoundError, IsADirectoryError) as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        except (RuntimeError, LookupError, TypeError, ValueError, zipfile.BadZipFile):
            raise InputError(f"{path} is not a SentencePiece model.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a standard SentencePiece model or, with a table, a zip archive of all the parts.

        Args:
            path: The file.
        """
        Path(path).write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        """Equal vocabularies give equal bytes, so that their hash can identify one."""
        if self.table is None:
            return self.source.proto
        parts = self.source.proto, self.target.proto, self.table.stored()
        stored = io.BytesIO()
        with zipfile.ZipFile(stored, "w") as archive:
            for name, content in zip(_ARCHIVE_FILES, parts, strict=True):
                # A `ZipInfo` has a fixed date.
                archive.writestr(zipfile.ZipInfo(name), content)
        return stored.getvalue()

    @property
    def vocabulary_size(self) -> int:
        return len(self.pieces())

    def pieces(self) -> list[str]:
        """The text of each id."""
        return self.table.pieces if self.table else self.source.own_pieces

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, closed by the end token.

        Args:
            texts: In the source language, or in either if the two share a SentencePiece model.
        """
        return self.source.encode(checked_texts(texts, "encode"))

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        """The text of each row.

        Args:
            ids: Rows in the target language, or in either if the two share a SentencePiece model.
        """
        try:
            rows = tf.ragged.constant(ids, tf.int32, ragged_rank=1)
        except (TypeError, ValueError):
            raise InputError("decode takes a list of rows, each a list of integer ids.") from None
        flat, size = rows.flat_values.numpy(), self.vocabulary_size
        if len(outside := flat[(flat < 0) | (flat >= size)]):
            raise InputError(f"{outside[0]} is not an id in a vocabulary of {size:,} pieces.")
        return [text.decode() for text in self.target.decode_tensor(rows).numpy()]

    def encode_pairs(
        self, pairs: Iterable[Sequence[str]], max_length: float = math.inf
    ) -> Iterator[tuple[list[int], list[int]] | None]:
        """The ids of each pair, or None for one with more than `max_length` tokens on a side."""
        for batch in chunked(pairs, _ENCODE_BATCH):
            sources, targets = zip(*batch, strict=True)
            for pair in zip(self.source.encode(sources), self.target.encode(targets), strict=True):
                yield pair if max(map(len, pair)) <= max_length else None

    def unwritable_ids(self) -> list[int]:
        """Ids that decoding must ban: special ids, line breaks, and source-only pieces.

        With spellings, the unknown piece is allowed, since it stands for a missing letter.
        """
        ids = self.special_ids
        writable = set(self.target.own_pieces) - {"<0x00>", "<0x0A>", "<0x0D>"}
        banned = {n for n, piece in enumerate(self.pieces()) if piece not in writable}
        allowed = {ids.end, ids.unknown} if self.table and self.table.spellings else {ids.end}
        return sorted((banned | {ids.pad, ids.unknown, ids.start}) - allowed)


def _checked_proto(proto: bytes) -> bytes:
    """Raises for a bad model. SentencePiece's constructor would silently accept empty bytes."""
    sentencepiece.SentencePieceProcessor().LoadFromSerializedProto(proto)
    return proto


def _special_ids_of(model: sentencepiece.SentencePieceProcessor) -> SpecialIds:
    """SentencePiece gives -1 for an id that a model lacks. Padding and start may share an id."""
    pad, start, end = model.pad_id(), model.bos_id(), model.eos_id()
    if end < 0 or max(pad, start) < 0:
        raise InputError("A SentencePiece model needs an eos_id, and a pad_id or a bos_id.")
    pad, start = (each if each >= 0 else max(pad, start) for each in (pad, start))
    return SpecialIds(pad=pad, unknown=model.unk_id(), start=start, end=end)
