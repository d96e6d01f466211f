"""Tokenizes a corpus by looking its words up, since SentencePiece cuts each word anew."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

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
        self._cache = _WordCache(tokenizer.source) if _cuts_words_alone(tokenizer) else None

    def encode(self, rows: Sequence[Row]) -> Iterator[tuple[bytes, bytes]]:
        sources = self._encode([row.source for row in rows], self._tokenizer.source)
        targets = self._encode([row.target for row in rows], self._tokenizer.target)
        return zip(sources, targets, strict=True)

    def _encode(self, texts: list[str], side: SideTokenizer) -> Iterable[bytes]:
        return self._cache.encode(texts) if self._cache else map(pack, side.encode(texts))


class _WordCache:
    """The packed ids of each word, with the space that SentencePiece puts before it."""

    def __init__(self, side: SideTokenizer) -> None:
        self._processor = side.processor
        self._end = pack([side.special_ids.end])
        # Between two spaces is an empty word, which alone would not get its space.
        two_spaces = side.processor.encode(" ")
        self.known = {b"": pack(two_spaces[: len(two_spaces) // 2])}

    def encode(self, texts: list[str]) -> list[bytes]:
        sentences = [text.encode().split(b" ") if text else [] for text in texts]
        packed = self._look_up(list(itertools.chain.from_iterable(sentences)))
        bounds = itertools.pairwise(itertools.accumulate(map(len, sentences), initial=0))
        return [b"".join(packed[start:end]) + self._end for start, end in bounds]

    def _look_up(self, words: list[bytes]) -> list[bytes]:
        """Cuts the new ones in one call, which takes half the time of a call for each."""
        packed = list(map(self.known.get, words, itertools.repeat(b"")))
        places = [place for place, found in enumerate(packed) if not found]
        new = [words[place] for place in places]
        for place, word, ids in zip(places, new, self._processor.encode(new), strict=True):
            packed[place] = pack(ids)
            if len(self.known) < MAX_WORDS and len(word) <= MAX_WORD_BYTES:
                self.known[word] = packed[place]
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
