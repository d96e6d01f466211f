"""A corpus from pairs that are already in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.inputs import CorpusFiles, Input
from keras_transformer.data.readers.row import Row, one_line
from keras_transformer.text.pairs import checked_pairs

_NAME = "pairs"


@dataclass(frozen=True)
class _Listed(Input):
    pairs: Sequence[tuple[str, str]] = field(repr=False)

    def rows(self) -> Iterator[Row]:
        for index, (source, target) in enumerate(self.pairs):
            yield Row(one_line(source), one_line(target), index)


def make_corpus(pairs: Iterable[tuple[str, str]], *, held_out_share: float = 0.01) -> Corpus:
    """Cleans and splits `(source, target)` pairs, as a file of them would be by default."""
    settings = DataSettings(dir=_NAME, held_out_share=held_out_share)
    listed = _Listed("train", (_NAME,), settings, list(checked_pairs(pairs)))
    return Corpus(CorpusFiles(_NAME, (listed,), cut=("validation", "test")), CleanSettings())
