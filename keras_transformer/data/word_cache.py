"""Tokenizes a corpus by looking its words up, since SentencePiece cuts each word anew."""

from collections.abc import Iterator, Sequence

from keras_transformer.data.example_bytes import pack
from keras_transformer.data.reading.rows import Row
from keras_transformer.text.tokenizer import SideTokenizer, Tokenizer

MAX_WORDS = 1_000_000  # About 130 MB. The common words come early, and so get their place.
MAX_WORD_BYTES = 48  # In a language without spaces, a whole sentence comes as one word.
_SPACE = "▁"
# A normalizing model changes the wide letter, or drops a space.
_PROBE = "a  \uff42"


class PackedEncoder:
    """Gives the ids of `Tokenizer.encode_pairs`, packed as a `tf.train.Example` stores them."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._words = _WordCache(tokenizer.source) if _cuts_words_alone(tokenizer) else None
        self._end = pack([tokenizer.special_ids.end])

    def encode(self, rows: Sequence[Row]) -> Iterator[tuple[bytes, bytes]]:
        sources = self._encode([row.source for row in rows], self._tokenizer.source)
        targets = self._encode([row.target for row in rows], self._tokenizer.target)
        return zip(sources, targets, strict=True)

    def _encode(self, texts: list[str], side: SideTokenizer) -> list[bytes]:
        if self._words is None:
            return list(map(pack, side.encode(texts)))
        look_up = self._words.__getitem__
        return [
            b"".join(map(look_up, text.encode().split(b" ") if text else ())) + self._end
            for text in texts
        ]


class _WordCache(dict[bytes, bytes]):
    """The packed ids of each word, with the space before it."""

    def __init__(self, side: SideTokenizer) -> None:
        self._encode = side.processor.encode
        # Between two spaces is an empty word. SentencePiece puts a space before any other text.
        two_spaces = self._encode(" ")
        self[b""] = pack(two_spaces[: len(two_spaces) // 2])

    def __missing__(self, word: bytes) -> bytes:
        packed = pack(self._encode(word))
        if len(self) < MAX_WORDS and len(word) <= MAX_WORD_BYTES:
            self[word] = packed
        return packed


def _cuts_words_alone(tokenizer: Tokenizer) -> bool:
    """True of the vocabularies that are learned here, and not of pretrained ones."""
    processor = tokenizer.source.processor
    return (
        tokenizer.table is None
        and not any(_SPACE in piece[1:] for piece in tokenizer.pieces())
        and processor.decode(processor.encode(_PROBE)) == _PROBE
        and processor.encode("a a") == 2 * processor.encode("a")
    )
