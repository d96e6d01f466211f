"""A SentencePiece model file, without TensorFlow."""

import os
from pathlib import Path

from sentencepiece import SentencePieceProcessor, set_min_log_level

from keras_transformer.errors import InputError
from keras_transformer.special_ids import PAD, START, UNKNOWN

VOCABULARY_FILE = "vocabulary.model"


def load_pieces(path: str | os.PathLike[str]) -> SentencePieceProcessor:
    set_min_log_level(2)
    pieces = SentencePieceProcessor()
    try:
        pieces.LoadFromSerializedProto(Path(path).read_bytes())
    except RuntimeError:
        raise InputError(f"{path} is not a SentencePiece model.") from None
    return pieces


def unwritable_ids(pieces: SentencePieceProcessor) -> list[int]:
    """Ids that no translation may contain: markers, and bytes that would break its line."""
    return [PAD, UNKNOWN, START, *pieces.piece_to_id(["<0x00>", "<0x0A>", "<0x0D>"])]
