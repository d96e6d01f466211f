"""CTranslate2's beam search, with a beam and a length limit for each sentence."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import numpy as np
import numpy.typing as npt
from more_itertools import constrained_batches

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.runtime.hardware import has_exact_int8, usable_cores

# The budget of a chunk that one core decodes, in source tokens times beam size.
CHUNK_TOKENS = 4096
MAX_CORES_PER_SENTENCE = 4  # CTranslate2's default.
# Below this d_model, synchronizing cores costs more than splitting a matrix product gains.
MIN_MULTICORE_D_MODEL = 512


class Sentence(NamedTuple):
    pieces: list[str]  # Without the end token, which CTranslate2 adds and does not count.
    beam_size: int
    limit: int  # The maximum length of the translation, in pieces.


class Hypothesis(NamedTuple):
    log_probability: float
    pieces: list[str]
    attention: npt.NDArray[np.float32]  # [target, source]


class CTranslate2Search:
    """Thread-safe. The other sentences of a call affect a result only through rounding."""

    def __init__(
        self, path: Path, banned_pieces: Sequence[str], max_pieces: int, d_model: int
    ) -> None:
        self._banned = [[piece] for piece in banned_pieces]
        self._max_pieces = max_pieces
        self._cores = cores = usable_cores()
        # Many sentences run fastest with one chunk per core, and a single one with all cores on
        # each product. CTranslate2 fixes its threading at load time, so the weights are loaded
        # twice.
        self._batch_translator = self._single_translator = _load(path, workers=cores, threads=1)
        if cores > 1 and d_model >= MIN_MULTICORE_D_MODEL:
            self._single_translator = _load(
                path, workers=1, threads=min(cores, MAX_CORES_PER_SENTENCE)
            )

    @property
    def compute_type(self) -> str:
        return str(self._batch_translator.compute_type)

    def __call__(
        self, sentences: Sequence[Sentence], is_late: Callable[[], bool]
    ) -> list[list[Hypothesis]]:
        """Up to a beam of hypotheses for each sentence, or none once `is_late()` is true.

        CTranslate2 takes one length limit per batch. So limits are rounded up to a power of two,
        and the few sentences that exceed their own limit are searched again with it.
        """
        shared = [each._replace(limit=self._rounded_limit(each.limit)) for each in sentences]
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
        """CTranslate2 returns attention only while decoding, so `target` is forced as a prefix."""
        (result,) = self._single_translator.translate_batch(
            [source],
            target_prefix=[target],
            beam_size=1,
            return_attention=True,
            max_input_length=0,
            max_decoding_length=len(target) + 1,
        )
        return list(result.attention[0])

    def _rounded_limit(self, limit: int) -> int:
        return min(1 << (limit - 1).bit_length(), self._max_pieces)

    def _search(
        self, sentences: Sequence[Sentence], is_late: Callable[[], bool]
    ) -> list[list[Hypothesis]]:
        found: list[list[Hypothesis]] = [[] for _ in sentences]
        translator = self._single_translator if len(sentences) == 1 else self._batch_translator

        def search_chunk(numbers: Sequence[int]) -> None:
            if is_late():
                return
            first = sentences[numbers[0]]
            results = translator.translate_batch(
                [sentences[number].pieces for number in numbers],
                beam_size=first.beam_size,
                # CTranslate2's length penalty differs from ours, so the caller reranks.
                num_hypotheses=first.beam_size,
                length_penalty=0,
                return_scores=True,
                return_attention=True,
                suppress_sequences=self._banned,
                max_input_length=0,
                max_decoding_length=first.limit,
            )
            for number, result in zip(numbers, results, strict=True):
                attention = [np.asarray(each, np.float32) for each in result.attention]
                found[number] = [
                    _with_end_token_score(translator, sentences[number], Hypothesis(*each))
                    for each in zip(result.scores, result.hypotheses, attention, strict=True)
                ]

        if len(sentences) == 1:
            search_chunk([0])
        elif sentences:
            # Each call has its own threads, so a concurrent call waits for one chunk, not for all.
            with ThreadPoolExecutor(self._cores) as threads:
                list(threads.map(search_chunk, _chunks(sentences, self._cores)))
        return found


def _with_end_token_score(
    translator: ctranslate2.Translator, source: Sentence, found: Hypothesis
) -> Hypothesis:
    """Rescores a hypothesis that hit the limit, since CTranslate2 leaves out its end token."""
    if len(found.pieces) < source.limit:
        return found
    (scored,) = translator.score_batch([source.pieces], [found.pieces], max_input_length=0)
    return found._replace(log_probability=sum(scored.log_probs))


def _chunks(sentences: Sequence[Sentence], cores: int) -> Iterator[Sequence[int]]:
    """Groups sentence indices by beam and limit, longest first, in enough chunks for all cores."""
    costs = [(len(each.pieces) + 1) * each.beam_size for each in sentences]
    budget = min(CHUNK_TOKENS, math.ceil(sum(costs) / cores) + max(costs) // 2)
    groups = defaultdict(list)
    for number in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        groups[sentences[number].beam_size, sentences[number].limit].append(number)
    for numbers in groups.values():
        yield from constrained_batches(numbers, budget, get_len=costs.__getitem__, strict=False)


def _load(path: Path, workers: int, threads: int) -> ctranslate2.Translator:
    # Older exports have CTranslate2's own int8 weights, whose sums can overflow without VNNI.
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
