"""A SentencePiece model file, without TensorFlow."""

import os
from pathlib import Path

from sentencepiece import SentencePieceProcessor, set_min_log_level

from keras_transformer.errors import InputError

VOCABULARY_FILE = "vocabulary.model"


def load_pieces(path: str | os.PathLike[str]) -> SentencePieceProcessor:
    set_min_log_level(2)
    pieces = SentencePieceProcessor()
    try:
        pieces.LoadFromSerializedProto(Path(path).read_bytes())
    except RuntimeError:
        raise InputError(f"{path} is not a SentencePiece model.") from None
    return pieces
