"""Translates with a CTranslate2 export. Rows are checked, split and joined as in a SavedModel."""

import math
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import MAX_BEAM_SIZE, DecodeSettings
from keras_transformer.decoding.beam_search import length_penalty
from keras_transformer.inference.ctranslate2_search import CTranslate2Search, Hypothesis, Sentence
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.saved_model_engine import THREADS
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, Columns
from keras_transformer.inference.signature_tensors import SIGNATURES, describe_signatures
from keras_transformer.inference.work_limits import BEAM_INPUTS, work_errors
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.tasks import DEFAULT_TASK
from keras_transformer.text.paragraphs import ParagraphSegmenter
from keras_transformer.text.segments import (
    Decoded,
    TokenLimits,
    blank_failed_rows,
    first_errors,
    terms_errors,
    text_errors,
)
from keras_transformer.text.tokenizer import Tokenizer

Array = npt.NDArray[Any]
Pieces = tuple[str, ...]


class CTranslate2Engine(Engine):
    """The SavedModel's text processing, as a graph that calls CTranslate2 for the search."""

    def __init__(self, path: Path, model: Architecture, settings: DecodeSettings) -> None:
        names = DEFAULT_SIGNATURE, "greedy", "beam", "n_best", "glossary"
        self.signatures = describe_signatures(names)
        self._settings = settings
        self._limits = limits = TokenLimits(model, settings)
        self._is_closed = False
        self._answer_as(DEFAULT_TASK, settings)
        # The attention of each thread's last search, which spares most pairs a pass of their own.
        # A `threading.local` would not outlive one callback from the graph.
        self._last_search: dict[int, dict[tuple[Pieces, Pieces], Array]] = {}
        # The SentencePiece resources belong to this graph.
        with tf.Graph().as_default() as graph:
            self._tokenizer = tokenizer = Tokenizer.load(path / VOCABULARY_FILE)
        self._pieces = tokenizer.pieces()
        self._ids = {piece: number for number, piece in enumerate(self._pieces)}
        banned = [self._pieces[number] for number in tokenizer.unwritable_ids()]
        self.search = CTranslate2Search(path, banned, limits.output - 1, model.d_model)
        self._paragraphs = ParagraphSegmenter(tokenizer, settings, limits, self._attend)
        specs = [tf.TensorSpec([None], kind) for kind in 3 * [tf.string] + 2 * [tf.int32]]
        specs.append(tf.TensorSpec([], tf.float64))
        translate = tf.function(self._translate, autograph=False).get_concrete_function(*specs)
        with graph.as_default():
            self._inputs = [tf.compat.v1.placeholder(each.dtype, each.shape) for each in specs]
            self._outputs = translate(*self._inputs)
        # One thread per pool, since these ops are too small to gain from more. A search blocks its
        # thread.
        threads = tf.compat.v1.ConfigProto(
            session_inter_op_thread_pool=[{"num_threads": 1}] * THREADS, device_count={"GPU": 0}
        )
        self._session = tf.compat.v1.Session(graph=graph, config=threads)

    def run(
        self, signature: str, inputs: Columns, timeout: float = math.inf, thread: int = 0
    ) -> Columns:
        deadline, rows = time.monotonic() + timeout, len(inputs["text"])
        own_beam = 1 if signature == "greedy" else self._settings.beam_size
        values = (
            np.asarray(inputs["text"], object),
            np.asarray(inputs.get("terms", [b""] * rows), object),
            _range_errors(inputs),
            inputs.get("beam_size", [own_beam] * rows),
            inputs.get("n", [1] * rows),
            deadline,
        )
        translation, score, warnings, errors = self._session.run(
            self._outputs,
            dict(zip(self._inputs, values, strict=True)),
            tf.compat.v1.RunOptions(inter_op_thread_pool=thread),
        )
        if self._is_late(deadline):
            raise TimeoutError(f"The batch took more than {timeout:g} s, or the model was closed.")
        if signature != "n_best":
            translation, score = translation[:, 0], score[:, 0]
        return {"translation": translation, "score": score, "error": errors, "warnings": warnings}

    def close(self) -> None:
        self._is_closed = True

    def missing_signature_message(self, signature: str) -> str:
        lacking = ", ".join(name for name in SIGNATURES if name not in self.signatures)
        action = "use a memory" if signature == "memory" else signature
        return f"A CTranslate2 model cannot {action}. Use the SavedModel for these: {lacking}."

    def _is_late(self, deadline: float) -> bool:
        return self._is_closed or time.monotonic() > deadline

    def _translate(
        self,
        text: tf.Tensor,
        terms: tf.Tensor,
        range_errors: tf.Tensor,
        beam_sizes: tf.Tensor,
        counts: tf.Tensor,
        deadline: tf.Tensor,
    ) -> tuple[tf.Tensor, ...]:
        settings, beam_sizes = self._settings, tf.maximum(beam_sizes, counts)
        errors = first_errors(
            text_errors(text, settings), terms_errors(terms, settings), range_errors
        )
        too_much_work = work_errors(
            blank_failed_rows(text, errors),
            blank_failed_rows(terms, errors),
            beam_sizes,
            settings.beam_size,
            settings.max_input_bytes,
        )
        errors = self._paragraphs.check(text, terms, first_errors(errors, too_much_work))
        text, terms = blank_failed_rows(text, errors), blank_failed_rows(terms, errors)
        counts = tf.where(errors == "", counts, 0)

        def decode(sentences: tf.Tensor, rows: tf.Tensor) -> Decoded:
            arguments = [sentences, tf.gather(beam_sizes, rows), tf.gather(counts, rows), deadline]
            return Decoded(
                *_weak_callback(self._decode, arguments, [tf.string, tf.float32, tf.bool])
            )

        return *self._paragraphs.translate(text, terms, counts, decode), errors

    def _decode(
        self, texts: Array, beam_sizes: Array, counts: Array, deadline: float
    ) -> tuple[Array, Array, Array]:
        """The fields of `Decoded`."""
        encoded = self._tokenizer.source.encode([text.decode() for text in texts])
        sentences = list(map(self._sentence, encoded, beam_sizes.tolist()))
        found = self.search(sentences, lambda: self._is_late(deadline))
        shape = len(texts), counts.max(initial=1)
        translations, scores = np.full(shape, b"", object), np.zeros(shape, "float32")
        is_cut_short = np.zeros(shape, bool)
        attention = self._last_search[threading.get_ident()] = {}
        for row, (hypotheses, count) in enumerate(zip(found, counts, strict=True)):
            for rank, each in enumerate(sorted(hypotheses, key=self._score, reverse=True)[:count]):
                text = self._tokenizer.target.decode(self._ids[piece] for piece in each.pieces)
                translations[row, rank], scores[row, rank] = text.encode(), self._score(each)
                is_cut_short[row, rank] = len(each.pieces) >= sentences[row].limit
                if rank == 0:
                    attention[tuple(sentences[row].pieces), tuple(each.pieces)] = each.attention
        return translations, scores, is_cut_short

    def _sentence(self, ids: list[int], beam_size: int) -> Sentence:
        # Inserting glossary terms can make a sentence longer than the model's position limit.
        pieces = self._without_end(ids[: self._limits.output])
        limit = min(len(pieces) + self._settings.max_extra_tokens, self._limits.output - 1)
        return Sentence(pieces, beam_size, max(limit, 1))

    def _score(self, hypothesis: Hypothesis) -> float:
        penalty = length_penalty(len(hypothesis.pieces) + 1, self._settings.length_penalty)
        return float(hypothesis.log_probability / penalty)

    def _attend(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        return _weak_callback(self._attention, [source, target], [tf.float32])[0]

    def _attention(self, source: Array, target: Array) -> Array:
        read, written = self._without_end(source), self._without_end(target)
        found: Any = self._last_search.get(threading.get_ident(), {}).get(
            (tuple(read), tuple(written))
        )
        if found is None:
            found = self.search.attention(read, written)
        weights = np.zeros((len(target), len(source)), "float32")
        for row, given in zip(weights, found, strict=False):
            row[: len(given)] = given  # CTranslate2 leaves out the end tokens.
        return weights

    def _without_end(self, ids: Sequence[int] | Array) -> list[str]:
        return [self._pieces[each] for each in ids[:-1]]


def _weak_callback(
    method: Callable[..., Any], arguments: list[tf.Tensor], types: list[tf.DType]
) -> list[tf.Tensor]:
    """Calls `method` from the graph, by a weak reference.

    TensorFlow never frees a callback, so a strong one would keep every served version in memory.
    """
    weak: Any = weakref.WeakMethod(method)
    matrices = tf.numpy_function(lambda *values: weak()(*values), arguments, types)
    return [tf.ensure_shape(each, [None, None]) for each in matrices]


def _range_errors(inputs: Columns) -> list[str]:
    for name in set(BEAM_INPUTS) & set(inputs):
        message = f"{name} is not between 1 and {MAX_BEAM_SIZE}"
        return ["" if 1 <= size <= MAX_BEAM_SIZE else message for size in inputs[name]]
    return [""] * len(inputs["text"])
