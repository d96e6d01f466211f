"""Two files, where line N of one translates line N of the other."""

import itertools
from collections.abc import Iterator

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.lines import aligned_length, read_raw_lines
from keras_transformer.data.readers.row import Row


def read_aligned(source: str, target: str, settings: DataSettings) -> Iterator[Row]:
    def lines(path: str) -> Iterator[str]:
        return map(str.strip, read_raw_lines(path, settings))

    pairs = itertools.zip_longest(lines(source), lines(target))
    for number, (one, other) in enumerate(pairs, start=1):
        if one is None or other is None:
            aligned_length(source, lines(source), target, lines(target))
            return
        if one or other:
            yield Row(one, other, number)
