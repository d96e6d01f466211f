"""Tokenizes sentences, runs the search on them in chunks, and detokenizes the results."""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.config.settings import MAX_BEAM_SIZE, DecodeSettings
from keras_transformer.decoding.beam_search import BeamSearch, SearchState
from keras_transformer.decoding.guidance import Guide, guided_logits
from keras_transformer.decoding.sampling import Sampling
from keras_transformer.inference.dynamic_search import dynamic_beam_search
from keras_transformer.layers.embedding import QuantizedTable
from keras_transformer.model import Transformer
from keras_transformer.tasks import Task
from keras_transformer.text.segments import Decoded, TokenLimits, pad_to_match
from keras_transformer.text.tokenizer import Tokenizer

# The budget of a chunk that is decoded together, in source tokens times beam size.
CHUNK_TOKENS = 8192
_TILE_COLUMNS, _PARTIAL_ROWS = 16, 3  # Of oneDNN's products with AVX2.
_DRAW_BUCKETS = 2**23  # With more, float32 would round the highest draw up to 1.


class _SearchOrSampling(Sampling):
    """Beam search at temperature 0, and sampling above, so that both share one model graph.

    The last two `extras` are a `Guide`, which has no columns unless a row has a match.
    """

    def _next_tokens(self, logits: tf.Tensor, state: SearchState) -> tuple[tf.Tensor, tf.Tensor]:
        guide = Guide(*state.extras[2:])
        guided = tf.cond(
            tf.size(guide.ids) > 0,
            lambda: guided_logits(logits, state, guide, self.special_ids),
            lambda: logits,
        )
        values, tokens = tf.cond(
            state.extras[0][0] > 0,
            lambda: Sampling._next_tokens(self, guided, state),
            lambda: BeamSearch._next_tokens(self, guided, state),
        )
        return values, tokens


class SentenceDecoder:
    def __init__(
        self, model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings, task: Task
    ) -> None:
        self._tokenizer = tokenizer
        self._extra_tokens = settings.max_extra_tokens
        self._max_tokens = TokenLimits(model.config, settings).output
        without_piece = range(tokenizer.vocabulary_size, model.config.vocabulary_size)
        banned = [*tokenizer.unwritable_ids(), *without_piece]
        pieces = [*tokenizer.pieces(), *("<none>" for _ in without_piece)]
        constraint = task.constraint(pieces, tokenizer.special_ids)
        self._search = _SearchOrSampling(model, settings.length_penalty, banned, constraint)

    def decode(
        self,
        sentences: tf.Tensor,
        beam_sizes: tf.Tensor,
        n_best: tf.Tensor,
        seeds: tf.Tensor,
        temperatures: tf.Tensor,
        guide: Guide,
    ) -> Decoded:
        """Every argument has a value for each sentence.

        Either all temperatures are 0, for beam search, or none is, for sampling with a beam of 1.
        """
        source, special = self._tokenizer.source.encode_tensor(sentences), self._search.special_ids
        # Inserting glossary terms can make a sentence longer than the model's position limit.
        source = source[:, : self._max_tokens]
        lengths = tf.cast(source.row_lengths(), tf.int32)
        limits = tf.minimum(lengths + self._extra_tokens, self._max_tokens)

        def decode_chunk(rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            temperature = tf.gather(temperatures, rows)
            count = tf.where(temperature[0] > 0, self._max_tokens, 0)
            draws = _uniform_draws(tf.gather(seeds, rows), tf.gather(sentences, rows), count)
            own = Guide(*(tf.gather(each, rows) for each in guide))
            width = tf.reduce_max(tf.math.count_nonzero(own.ids != special.pad, 1, dtype=tf.int32))
            best = dynamic_beam_search(
                self._search,
                padded(tf.gather(source, rows), self._search.model),
                tf.gather(limits, rows),
                beam_sizes[rows[0]],
                n_best[rows[0]],
                (temperature, draws, *(each[:, :width] for each in own)),
            )
            ids = tf.reshape(best.ids, [tf.size(best.scores), -1])
            words = tf.ragged.boolean_mask(ids, (ids != special.pad) & (ids != special.end))
            text = tf.reshape(self._tokenizer.target.decode_tensor(words), tf.shape(best.scores))
            written = tf.reshape(tf.cast(words.row_lengths(), tf.int32), tf.shape(best.scores))
            return text, best.scores, written + 1 >= tf.gather(limits, rows)[:, None]

        shape = [tf.size(sentences), tf.maximum(tf.reduce_max(n_best), 1)]
        found = map_in_chunks(
            decode_chunk,
            (tf.fill(shape, ""), tf.zeros(shape), tf.zeros(shape, tf.bool)),
            costs=lengths * beam_sizes,
            budget=CHUNK_TOKENS,
            kinds=beam_sizes * (MAX_BEAM_SIZE + 1) + n_best,
        )
        return Decoded(*found)


def padded(ids: tf.RaggedTensor, model: Transformer) -> tf.Tensor:
    """As one batch.

    A float product rounds differently in its last, partial tile, and int8 amplifies that into
    other words. So for int8 only padding lies there, and no row depends on its batch.
    """
    width = ids.bounding_shape(axis=1, out_type=tf.int32)
    if isinstance(model.embedding.table, QuantizedTable):
        width += _PARTIAL_ROWS
        width += -width % _TILE_COLUMNS
        width = tf.minimum(width, model.config.position_limit or width)
    batch = ids.to_tensor(model.config.special_ids.pad)
    missing = width - tf.shape(batch)[1]
    return tf.pad(batch, [[0, 0], [0, missing]], constant_values=model.config.special_ids.pad)


def _uniform_draws(seeds: tf.Tensor, sentences: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Uniform numbers in [0, 1), [sentences, count]. They are hashes, so there is no RNG state."""
    keys = tf.strings.as_string(seeds) + " " + sentences + " "
    keys = keys[:, None] + tf.strings.as_string(tf.range(count))
    return tf.cast(tf.strings.to_hash_bucket_fast(keys, _DRAW_BUCKETS), tf.float32) / _DRAW_BUCKETS


def map_in_chunks(
    run: Callable[[tf.Tensor], tuple[tf.Tensor, ...]],
    results: tuple[tf.Tensor, ...],
    costs: tf.Tensor,
    budget: int,
    kinds: tf.Tensor | None = None,
) -> tuple[tf.Tensor, ...]:
    """Calls `run` on chunks of row indices, and scatters its outputs into `results`.

    Rows are sorted by falling cost, so that a chunk has little padding, and chunked within
    `budget`. A chunk's rows all have the same entry in `kinds`. Rows of cost 0 are skipped. An
    output may be narrower than its result.
    """
    kinds = tf.zeros_like(costs) if kinds is None else kinds

    def run_chunk(pending: tf.Tensor, results: tuple[tf.Tensor, ...]) -> tuple[object, ...]:
        max_rows = tf.maximum(budget // costs[pending[0]], 1)
        is_same_kind = tf.gather(kinds, pending) == kinds[pending[0]]
        chosen = is_same_kind & (tf.cumsum(tf.cast(is_same_kind, tf.int32)) <= max_rows)
        rows = tf.boolean_mask(pending, chosen)
        updated = tuple(
            tf.tensor_scatter_nd_update(result, rows[:, None], pad_to_match(output, result))
            for result, output in zip(results, run(rows), strict=True)
        )
        return tf.boolean_mask(pending, ~chosen), updated

    order = tf.argsort(costs, direction="DESCENDING", stable=True)
    _, results = tf.while_loop(
        lambda pending, _: tf.size(pending) > 0,
        run_chunk,
        (tf.boolean_mask(order, tf.gather(costs, order) > 0), results),
        parallel_iterations=1,
    )
    return results
