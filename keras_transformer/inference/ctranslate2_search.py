"""CTranslate2's beam search, with a beam and a length limit for each sentence."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import ctranslate2
from more_itertools import constrained_batches

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.runtime.hardware import has_exact_int8, usable_cores

# Source tokens times beam size that one core decodes together.
CHUNK_TOKENS = 4096
MAX_CORES_A_SENTENCE = 4  # CTranslate2's default.
# A narrower model's products are over before cores have met, above all when one of them is busy.
MIN_WIDTH_TO_SHARE = 512


class Sentence(NamedTuple):
    pieces: list[str]  # Without the end token, which CTranslate2 adds and does not count.
    beam_size: int
    limit: int  # The most pieces of a translation.


class Hypothesis(NamedTuple):
    log_probability: float
    pieces: list[str]


class CTranslate2Search:
    """Other sentences change only the rounding of what it finds for one. Threads may share it."""

    def __init__(
        self, path: Path, banned_pieces: Sequence[str], max_pieces: int, d_model: int
    ) -> None:
        self._banned = [[piece] for piece in banned_pieces]
        self._max_pieces = max_pieces
        self._cores = cores = usable_cores()
        # Many sentences are fastest with a chunk for each core, and a lone one when cores share
        # each product. CTranslate2 fixes that choice as it loads, so the weights are loaded twice.
        self._for_many = self._for_one = _load(path, workers=cores, threads=1)
        if cores > 1 and d_model >= MIN_WIDTH_TO_SHARE:
            self._for_one = _load(path, workers=1, threads=min(cores, MAX_CORES_A_SENTENCE))

    @property
    def compute_type(self) -> str:
        return str(self._for_many.compute_type)

    def __call__(
        self, sentences: Sequence[Sentence], is_late: Callable[[], bool]
    ) -> list[list[Hypothesis]]:
        """Up to a beam of hypotheses for each sentence, and none once it `is_late`.

        A batch has one limit. So sentences share their limit's next power of two, which few
        translations come near, and those that pass their own limit are searched again with it.
        """
        shared = [each._replace(limit=self._shared_limit(each.limit)) for each in sentences]
        found = self._search(shared, is_late)
        overlong = [
            number
            for number, hypotheses in enumerate(found)
            if any(len(each.pieces) > sentences[number].limit for each in hypotheses)
        ]
        again = self._search([sentences[number] for number in overlong], is_late)
        for number, hypotheses in zip(overlong, again, strict=True):
            found[number] = hypotheses
        return found

    def attention(self, source: list[str], target: list[str]) -> list[list[float]]:
        """CTranslate2 gives attention only while it decodes, so it is made to write `target`."""
        (result,) = self._for_one.translate_batch(
            [source],
            target_prefix=[target],
            beam_size=1,
            return_attention=True,
            max_input_length=0,
            max_decoding_length=len(target) + 1,
        )
        return list(result.attention[0])

    def _shared_limit(self, limit: int) -> int:
        return min(1 << (limit - 1).bit_length(), self._max_pieces)

    def _search(
        self, sentences: Sequence[Sentence], is_late: Callable[[], bool]
    ) -> list[list[Hypothesis]]:
        found: list[list[Hypothesis]] = [[] for _ in sentences]
        translator = self._for_one if len(sentences) == 1 else self._for_many

        def search_chunk(numbers: Sequence[int]) -> None:
            if is_late():
                return
            first = sentences[numbers[0]]
            results = translator.translate_batch(
                [sentences[number].pieces for number in numbers],
                beam_size=first.beam_size,
                # Its length penalty is another formula, so the caller chooses among all it finds.
                num_hypotheses=first.beam_size,
                length_penalty=0,
                return_scores=True,
                suppress_sequences=self._banned,
                max_input_length=0,
                max_decoding_length=first.limit,
            )
            for number, result in zip(numbers, results, strict=True):
                found[number] = [
                    _ended(translator, sentences[number], Hypothesis(*each))
                    for each in zip(result.scores, result.hypotheses, strict=True)
                ]

        if len(sentences) == 1:
            search_chunk([0])
        elif sentences:
            # With threads for each call, another call waits for one chunk, and not for all.
            with ThreadPoolExecutor(self._cores) as threads:
                list(threads.map(search_chunk, _chunks(sentences, self._cores)))
        return found


def _ended(translator: ctranslate2.Translator, source: Sentence, found: Hypothesis) -> Hypothesis:
    """CTranslate2 cuts a hypothesis off at the limit for free. Ours must pay for its end token."""
    if len(found.pieces) < source.limit:
        return found
    (scored,) = translator.score_batch([source.pieces], [found.pieces], max_input_length=0)
    return Hypothesis(sum(scored.log_probs), found.pieces)


def _chunks(sentences: Sequence[Sentence], cores: int) -> Iterator[Sequence[int]]:
    """The numbers of sentences with one beam and limit, longest first, and enough for each core."""
    costs = [(len(each.pieces) + 1) * each.beam_size for each in sentences]
    budget = min(CHUNK_TOKENS, math.ceil(sum(costs) / cores) + max(costs) // 2)
    alike = defaultdict(list)
    for number in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        alike[sentences[number].beam_size, sentences[number].limit].append(number)
    for numbers in alike.values():
        yield from constrained_batches(numbers, budget, get_len=costs.__getitem__, strict=False)


def _load(path: Path, workers: int, threads: int) -> ctranslate2.Translator:
    # An earlier release wrote CTranslate2's own int8, whose sums can overflow.
    is_exact = read_manifest(path).int8_without_overflow or has_exact_int8()
    try:
        return ctranslate2.Translator(
            str(path),
            compute_type="default" if is_exact else "float32",
            inter_threads=workers,
            intra_threads=threads,
        )
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path} does not load in CTranslate2: {error}") from None
