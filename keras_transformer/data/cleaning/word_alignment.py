"""How well the words of two sentences translate each other, by IBM Model 1 in both directions.

The directions are trained to agree, so they share one table: how often two stems were linked.
Augmentation's `Lexicon` is no substitute: on it, the filter loses more good pairs and fewer bad.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from keras_transformer.data.cleaning.hash_table import HashTable
from keras_transformer.data.cleaning.words import (
    BATCH_SENTENCES,
    DIGIT,
    Floats,
    Hashes,
    Indices,
    split_words,
)

_ITERATIONS = 3
_MAX_CHARACTERS = 500
_MAX_CELLS = 25_000_000  # Bounds the memory of learning, which skips pairs if they are long.
_PLACES = 8  # A sentence has this many parts, and the model learns which translates which.
_UNLINKED_SHARE = 0.2  # The share of words that have no counterpart.
_HALF_TRUST_COUNT = 2.0  # A stem that was seen this often counts half as much as a common one.
_INITIAL_LINK_SHARE = 0.1  # The share of co-occurrences that count as links before training.
_MIN_LINKS = 0.1  # Entries with fewer are forgotten.
_COPY_SHARE = 0.7  # How often a stem that both languages have is taken to translate itself.
# How far apart the translations of neighbouring words usually are, unless a side is shuffled.
_JUMPS = 1, -1, 2


class _Side(NamedTuple):
    """The distinct stems of each sentence in a batch."""

    counts: Indices  # Of the stems in each sentence.
    characters: Floats  # Of each sentence.
    sentences: Indices  # From here on, there is an element for each stem.
    stems: Hashes
    places: Indices  # Which of its sentence's `_PLACES` parts it is in.
    is_number: NDArray[np.bool_]

    @classmethod
    def of(cls, sentences: Sequence[str]) -> "_Side":
        words = split_words(sentences)
        _, firsts = np.unique(words.stems ^ words.sentences.astype(np.uint64), return_index=True)
        firsts.sort()
        numbers = words.sentences[firsts]
        counts = np.bincount(numbers, minlength=len(sentences))
        positions = np.arange(len(firsts)) - (np.cumsum(counts) - counts)[numbers]
        places = (2 * positions + 1) * _PLACES // (2 * counts[numbers])
        characters = np.array([len(sentence) + 1.0 for sentence in sentences])
        is_number = words.kinds[firsts] == DIGIT
        return cls(counts, characters, numbers, words.stems[firsts], places, is_number)

    def totals(self, by_stem: NDArray[Any]) -> Floats:
        """Sums over the stems of each sentence."""
        return np.bincount(self.sentences, by_stem, len(self.counts)).astype(float)


class _Candidates(NamedTuple):
    """The source and target stems of a batch that the table may link."""

    source: _Side
    target: _Side
    source_seen: Floats  # For each stem, how many sentences of the sample had it.
    target_seen: Floats
    rows: NDArray[np.int32]  # For each candidate: its source stem,
    columns: NDArray[np.int32]  # its target stem,
    entries: NDArray[np.int32]  # its entry in the table,
    places: NDArray[np.uint8]  # and the places of both stems.

    def likelihood_ratios(self, odds: Floats) -> tuple[Floats, Floats]:
        """Model 1's probability of each source stem and target stem, over that by chance."""
        source, target = self.source, self.target
        by_row = np.bincount(self.rows, odds, len(source.stems))
        by_column = np.bincount(self.columns, odds, len(target.stems))
        return (
            by_row / np.maximum(target.counts, 1)[source.sentences],
            by_column / np.maximum(source.counts, 1)[target.sentences],
        )

    def log_odds(self, odds: Floats) -> Iterator[Floats]:
        """The log odds of a translation, by each source stem and then by each target stem."""
        seen_by_side = self.source_seen, self.target_seen
        for seen, ratios in zip(seen_by_side, self.likelihood_ratios(odds), strict=True):
            # It says little against a pair that a rare word's translation is not found.
            trust = (1 - _UNLINKED_SHARE) * (seen + 0.5) / (seen + 0.5 + _HALF_TRUST_COUNT)
            yield np.log(1 - trust + trust * ratios)

    def posteriors(self, odds: Floats) -> Floats:
        """The geometric mean of each link's probabilities in the two directions."""
        source, target = self.source, self.target
        of_source, of_target = self.likelihood_ratios(odds)
        by_row = (of_source + _UNLINKED_SHARE) * source.counts[source.sentences]
        by_column = (of_target + _UNLINKED_SHARE) * target.counts[target.sentences]
        return np.asarray(odds / np.sqrt(by_row.take(self.rows) * by_column.take(self.columns)))

    def jumps(self, posteriors: Floats) -> Iterator[Floats]:
        """For each pair: how much of it is linked, and then how much by each of `_JUMPS`."""
        source = self.source
        strengths = np.zeros(len(source.stems), posteriors.dtype)
        np.maximum.at(strengths, self.rows, posteriors)
        is_strongest = posteriors == strengths.take(self.rows)
        partners = np.zeros(len(source.stems), np.intp)
        partners[self.rows[is_strongest]] = self.columns[is_strongest]

        has_next = np.diff(source.sentences, append=-1) == 0
        both_linked = strengths * np.roll(strengths, -1) * has_next
        jumps = np.roll(partners, -1) - partners
        scale = np.sqrt(source.totals(strengths) + 1)
        yield scale
        for jump in _JUMPS:
            yield source.totals(both_linked * (jumps == jump)) / scale


class WordAlignmentModel:
    """Learns a lexicon from pairs, many of which may be wrong."""

    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        batches = list(_batches(pairs))
        cells = sum(int(source.counts @ target.counts) for source, target in batches)
        batches = batches[:: cells // _MAX_CELLS + 1]
        self._sources = HashTable.count([source.stems for source, _ in batches], at_least=1)
        self._targets = HashTable.count([target.stems for _, target in batches], at_least=1)
        self._total_stems = float(self._sources.values.sum() + self._targets.values.sum()) / 2
        ratios = [target.characters / source.characters for source, target in batches]
        self._length_ratio = float(np.median(np.concatenate(ratios)))
        self._places: Floats = np.ones(_PLACES**2)
        self._links = HashTable.count([_cells(*batch)[2] for batch in batches], at_least=2)
        self._links.values *= _INITIAL_LINK_SHARE
        candidates = [self._candidates(*batch) for batch in batches]
        for _ in range(_ITERATIONS):
            self._reestimate(candidates)
        self._links = self._links.without_rare(_MIN_LINKS)

    def features(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """A row for each pair, for the classifier."""
        batches = (self._candidates(*batch) for batch in _batches(pairs))
        return np.concatenate([self._batch_features(batch) for batch in batches])

    def log_odds(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """The log odds that each pair is a translation, by its words alone."""
        totals = []
        for source, target in _batches(pairs):
            batch = self._candidates(source, target)
            of_source, of_target = batch.log_odds(self._odds(batch))
            totals.append((source.totals(of_source) + target.totals(of_target)) / 2)
        return np.concatenate(totals)

    def _reestimate(self, batches: Sequence[_Candidates]) -> None:
        """One step of expectation maximization."""
        links, places = np.zeros(len(self._links.keys)), np.ones(_PLACES**2)
        for batch in batches:
            posteriors = batch.posteriors(self._odds(batch))
            np.add.at(links, batch.entries, posteriors)
            places += np.bincount(batch.places, posteriors, len(places))
        self._links.values, self._places = links.astype(np.float32), places / places.mean()

    def _candidates(self, source: _Side, target: _Side) -> _Candidates:
        rows, columns, hashes = _cells(source, target)
        found, entries = self._links.find(hashes)
        rows, columns = rows[found], columns[found]
        return _Candidates(
            source,
            target,
            self._sources.get(source.stems),
            self._targets.get(target.stems),
            rows.astype(np.int32),
            columns.astype(np.int32),
            entries,
            (source.places[rows] * _PLACES + target.places[columns]).astype(np.uint8),
        )

    def _odds(self, batch: _Candidates) -> Floats:
        """t(target | source) / p(target), which is the same in the other direction."""
        source, target = batch.source_seen.take(batch.rows), batch.target_seen.take(batch.columns)
        links = self._links.values.take(batch.entries)
        same = batch.entries == 0  # Names and numbers need not have been seen.
        links[same] = _COPY_SHARE * np.minimum(source[same], target[same]) + 1
        by_chance = (source + 1) * (target + 1) / self._total_stems
        return np.asarray(links / by_chance * self._places.take(batch.places))

    def _batch_features(self, batch: _Candidates) -> Floats:
        odds = self._odds(batch)
        ratios = batch.target.characters / batch.source.characters
        posteriors = batch.posteriors(odds)
        columns = [
            np.abs(np.log(ratios / self._length_ratio)),
            self._position_score(batch, posteriors),
            *batch.jumps(posteriors),
        ]
        sides = batch.source, batch.target
        for side, log_odds in zip(sides, batch.log_odds(odds), strict=True):
            scale = np.sqrt(side.counts + 1)
            columns.append(scale)
            lost_numbers = side.is_number & (log_odds < 0)
            for by_stem in (log_odds.clip(min=0), log_odds.clip(max=0), lost_numbers):
                columns.append(side.totals(by_stem) / scale)
        return np.stack(columns, axis=1)

    def _position_score(self, batch: _Candidates, links: Floats) -> Floats:
        """Whether the links lie where those of the sample do, as along the diagonal."""
        source = batch.source
        weighted = links * np.log(self._places).take(batch.places)
        usual, total = (
            source.totals(np.bincount(batch.rows, each, len(source.stems)))
            for each in (weighted, links)
        )
        return np.asarray(usual / np.sqrt(total + 1))


def _cells(source: _Side, target: _Side) -> tuple[Indices, Indices, Hashes]:
    """Each source stem with each target stem of its pair: their indices, and a hash of both.

    The hash is 0 where the two stems are the same.
    """
    widths = target.counts[source.sentences]
    rows = np.repeat(np.arange(len(widths)), widths)
    first_columns = (np.cumsum(target.counts) - target.counts)[source.sentences]
    columns = np.arange(len(rows)) + (first_columns - np.cumsum(widths) + widths).take(rows)
    return rows, columns, source.stems.take(rows) - target.stems.take(columns)


def _batches(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[_Side, _Side]]:
    for batch in chunked(map(_shorten, pairs), BATCH_SENTENCES):
        sources, targets = zip(*batch, strict=True)
        yield _Side.of(sources), _Side.of(targets)


def _shorten(pair: tuple[str, str]) -> tuple[str, str]:
    """The same share of both sides, since time and memory grow with the product of the lengths."""
    source, target = pair
    if (share := _MAX_CHARACTERS / max(len(source), len(target), 1)) >= 1:
        return pair
    return source[: int(share * len(source))], target[: int(share * len(target))]
