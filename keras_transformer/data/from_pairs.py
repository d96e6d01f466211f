"""A corpus from pairs that are already in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.corpus import Corpus, Pair
from keras_transformer.data.inputs import CorpusFiles, Input
from keras_transformer.data.readers.row import Row, one_line
from keras_transformer.errors import InputError

_NAME = "pairs"


@dataclass(frozen=True)
class _Listed(Input):
    pairs: Sequence[Pair] = field(repr=False)

    def rows(self) -> Iterator[Row]:
        for index, (source, target) in enumerate(self.pairs):
            yield Row(one_line(source), one_line(target), index)


def make_corpus(pairs: Iterable[tuple[str, str]], *, held_out_share: float = 0.01) -> Corpus:
    """Cleans and splits `(source, target)` pairs, as a file of them would be by default."""
    settings = DataSettings(dir=_NAME, held_out_share=held_out_share)
    listed = _Listed("train", (_NAME,), settings, checked_pairs(pairs))
    return Corpus(CorpusFiles(_NAME, (listed,), cut=("validation", "test")), CleanSettings())


def checked_pairs(pairs: Iterable[tuple[str, str]]) -> list[Pair]:
    checked = []
    for index, pair in enumerate(pairs):
        # A string or a dict would come apart too, into its characters or its keys.
        is_row = isinstance(pair, Iterable) and not isinstance(pair, str | dict)
        sides = list(pair) if is_row else []
        if len(sides) != 2 or not all(isinstance(side, str) for side in sides):
            raise InputError(
                f"pairs[{index}] is not a (source, target) of two strings: {pair!r:.80}"
            )
        checked.append(Pair(*map(str, sides)))
    if not checked:
        raise InputError("There are no pairs. If they are a split, raise held_out_share.")
    return checked
