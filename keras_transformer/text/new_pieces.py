"""Adds the pieces that a corpus needs to a pretrained model's vocabulary."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence

from google.protobuf.wrappers_pb2 import BytesValue, StringValue
from more_itertools import chunked
from sentencepiece import SentencePieceProcessor

from keras_transformer.text.tokenizer import SideTokenizer, Tokenizer

# How often a piece must occur to be added. A source word with an unknown piece is copied, which
# is right for a foreign name, so there it takes enough examples to do better than that.
MIN_IN_SOURCES = 50
MIN_IN_TARGETS = 3
_BATCH = 1024
_NORMAL, _UNUSED = 1, 5  # Types of piece, in sentencepiece_model.proto.


def with_pieces_for(tokenizer: Tokenizer, pairs: Iterable[Sequence[str]]) -> Tokenizer:
    """Every id keeps its piece. A vocabulary that was learned here lacks none, and is returned."""
    if tokenizer.table is None:
        return tokenizer
    known = set(tokenizer.pieces())
    in_sources: Counter[str] = Counter()
    in_targets: Counter[str] = Counter()
    for batch in chunked(pairs, _BATCH):
        sources, targets = zip(*batch, strict=True)
        in_sources.update(_unknown_pieces(tokenizer.source, sources, known))
        in_targets.update(_unknown_pieces(tokenizer.target, targets, known))
    to_read = sorted(piece for piece, count in in_sources.items() if count >= MIN_IN_SOURCES)
    to_write = sorted(piece for piece, count in in_targets.items() if count >= MIN_IN_TARGETS)
    return _with_pieces(tokenizer, to_read, to_write)


def with_capitals(tokenizer: Tokenizer) -> Tokenizer:
    """Lets the target have the capital of every letter that it has in lower case."""
    known = set(tokenizer.pieces())
    letters = (piece for piece in tokenizer.target.own_pieces if len(piece) == 1 and piece in known)
    capitals = {letter.upper() for letter in letters if letter.upper().lower() == letter}
    return _with_pieces(tokenizer, [], sorted(capitals - known))


def _with_pieces(tokenizer: Tokenizer, to_read: list[str], to_write: list[str]) -> Tokenizer:
    """The target gets them all, in the order of their ids, so that it can copy any source."""
    assert tokenizer.table is not None
    known, added = set(tokenizer.pieces()), list(dict.fromkeys([*to_write, *to_read]))
    pieces = [*tokenizer.pieces(), *(piece for piece in added if piece not in known)]
    return Tokenizer(
        append_pieces(tokenizer.source.proto, to_read),
        append_pieces(tokenizer.target.proto, added),
        tokenizer.table.model_copy(update={"pieces": pieces}),
    )


def append_pieces(proto: bytes, pieces: Iterable[str]) -> bytes:
    """A SentencePiece model that can also decode these, and cuts the text that it knew as before.

    It encodes with the new single characters, and never with the longer pieces.
    """
    model = SentencePieceProcessor(model_proto=proto)
    numbers = list(range(len(model)))
    present, lowest = set(model.id_to_piece(numbers)), min(model.get_score(numbers))
    # SentencePiece's own protobuf classes need a later protobuf than TFX allows. Serialized
    # messages merge by concatenation, and a wrapper writes field 1: `pieces`, and its `piece`.
    added = (
        StringValue(value=piece).SerializeToString()
        + struct.pack("<BfBB", 0x15, lowest, 0x18, _NORMAL if len(piece) == 1 else _UNUSED)
        for piece in pieces
        if piece not in present
    )
    return proto + b"".join(BytesValue(value=each).SerializeToString() for each in added)


def _unknown_pieces(side: SideTokenizer, texts: Sequence[str], known: set[str]) -> Iterable[str]:
    """Characters that SentencePiece lacks, and pieces of its own that have no id."""
    own = set(side.own_pieces)
    for row in side.processor.encode(list(map(str, texts)), out_type=str):
        for piece in row:
            if piece not in own:
                yield from piece  # It gives a run of unknown characters as one.
            elif piece not in known:
                yield piece
