"""Runs `BeamSearch` in TensorFlow, where shapes may change between steps.

The cache grows with the translations instead of starting at their limit, and finished sentences
leave the batch. The result equals that of the fixed-shape loop.
"""

import tensorflow as tf

from keras_transformer.decoding.beam_search import BeamSearch, Hypotheses, SearchState

STEPS_BETWEEN_RESIZES = 4


def dynamic_beam_search(
    search: BeamSearch,
    source: tf.Tensor,
    limits: tf.Tensor,
    beam_size: tf.Tensor,
    n_best: tf.Tensor,
    extras: tuple[tf.Tensor, ...] = (),
) -> Hypotheses:
    batch, limit = tf.shape(source)[0], tf.reduce_max(limits)
    longest = limit + -limit % STEPS_BETWEEN_RESIZES  # No cache's size depends on another row.
    start = search.start(source, limits, beam_size, n_best, capacity=0)._replace(extras=extras)
    shapes, pad_id = _shape_invariants(start), search.special_ids.pad

    def has_work(state: SearchState) -> tf.Tensor:
        return (state.position < tf.shape(state.ids)[2]) & tf.reduce_any(search.is_open(state))

    def run_until_resize(
        state: SearchState, rows: tf.Tensor, results: Hypotheses
    ) -> tuple[SearchState, tf.Tensor, Hypotheses]:
        state = _grow(state, STEPS_BETWEEN_RESIZES, pad_id)
        (state,) = tf.while_loop(
            has_work, lambda state: (search.advance(state),), (state,), shape_invariants=(shapes,)
        )
        ids = _pad(state.best.ids, 2, longest - tf.shape(state.best.ids)[2], pad_id)
        results = Hypotheses(
            tf.tensor_scatter_nd_update(results.ids, rows[:, None], ids),
            tf.tensor_scatter_nd_update(results.scores, rows[:, None], state.best.scores),
        )
        still_open = tf.cast(tf.where(search.is_open(state))[:, 0], tf.int32)
        return _select(state, still_open), tf.gather(rows, still_open), results

    _, _, results = tf.while_loop(
        lambda state, rows, results: tf.size(rows) > 0,
        run_until_resize,
        (
            start,
            tf.range(batch),
            Hypotheses(tf.zeros([batch, n_best, longest], tf.int32), tf.zeros([batch, n_best])),
        ),
        shape_invariants=(shapes, tf.TensorShape([None]), shapes.best),
    )
    return Hypotheses(results[0][:, :, :limit], results[1])


def _shape_invariants(state: SearchState) -> SearchState:
    """Loop invariants in which every size may change, except the heads' number and depth."""

    def loose(x: tf.Tensor) -> tf.TensorShape:
        if x.shape.rank == 4:
            return tf.TensorShape([None, x.shape[1], None, x.shape[3]])
        return tf.TensorShape([None] * x.shape.rank)

    return SearchState(*tf.nest.map_structure(loose, state))


def _pad(x: tf.Tensor, axis: int, amount: tf.Tensor, value: int = 0) -> tf.Tensor:
    padding = [[0, amount if n == axis else 0] for n in range(x.shape.rank)]
    return tf.pad(x, padding, constant_values=value)


def _grow(state: SearchState, tokens: int, pad_id: int) -> SearchState:
    cache, slots = state.cache, tokens * tf.shape(state.ids)[1]
    past, mask = tf.nest.map_structure(lambda x: _pad(x, 2, slots), (cache.past, cache.past_mask))
    return state._replace(
        ids=_pad(state.ids, 2, tokens, pad_id),
        cache=cache._replace(past=past, past_mask=mask),
        best=state.best._replace(ids=_pad(state.best.ids, 2, tokens, pad_id)),
    )


def _select(state: SearchState, sentences: tf.Tensor) -> SearchState:
    """Keeps these sentences. Every field but `position` has a row per sentence."""
    return SearchState(
        state.position, *tf.nest.map_structure(lambda x: tf.gather(x, sentences), state[1:])
    )
