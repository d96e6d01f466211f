"""Puts a sentence's tags into its translation, by where the model looks while it writes each word.

The model reads the sentence without them. Bergamot places tags this way too, but may repeat one.
Here each comes once, and pairs nest as they did, so well-formed text stays well-formed.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.cuts import (
    contains,
    cut_around,
    positions,
    single_spaced,
    words_and_signs,
)
from keras_transformer.text.masking import CLOSE, OPEN, POINT, SPACER, TAGS
from keras_transformer.text.segments import Attention
from keras_transformer.text.tokenizer import PLACEHOLDERS, SideTokenizer, Tokenizer

MAX_TAGS = 64  # In one sentence. The work of placing them grows with their square.
_TINY = 1e-6
_WORDLIKE = rf"[\pL\pN\pM{PLACEHOLDERS}]"


class _Tags(NamedTuple):
    """A sentence's tags, in order. Places count the bytes of its text, without spaces."""

    marks: tf.Tensor
    places: tf.Tensor
    partners: tf.Tensor  # The other tag of its pair. Itself if that is not in this sentence.
    parents: tf.Tensor  # The opening tag of the pair around it. The number of tags if none is.
    follows_space: tf.Tensor


def without_tags(sentences: tf.Tensor) -> tf.Tensor:
    spaced = tf.strings.regex_replace(sentences, SPACER, " ")
    return single_spaced(tf.strings.regex_replace(spaced, f"[{TAGS}]", ""))


class TagPlacer:
    def __init__(self, tokenizer: Tokenizer, max_tokens: int, attend: Attention) -> None:
        self._attend = attend
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens

    def __call__(
        self, sentence: tf.Tensor, tags: tf.Tensor, translation: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The translation with `tags`, and whether each pair that had words has found some.

        `sentence` is what the model read, with a mark for each of the tags.
        """
        parts = words_and_signs(translation[None])
        words = tf.gather(parts.text, positions(parts.is_odd()))
        source, found = without_tags(sentence), _read_tags(sentence)
        length = _solid_length(source)
        # Tags around the whole sentence need no attention, and are the commonest.
        attention, token_starts, token_ends = tf.cond(
            tf.reduce_any((found.places > 0) & (found.places < length)),
            lambda: self._attention(source, translation, words),
            lambda: (tf.ones([tf.size(words), 1]), tf.zeros([1], tf.int32), length[None]),
        )
        # For a pair, the source's tokens inside it. For any other tag, those before it.
        ends = tf.gather(found.places, found.partners)
        starts = tf.where(found.partners == tf.range(tf.size(ends)), 0, found.places)
        covered = (token_ends > starts[:, None]) & (token_starts < ends[:, None])
        solid = tf.fill(tf.shape(ends), tf.strings.regex_replace(source, " ", ""))
        contents = tf.strings.substr(solid, starts, tf.maximum(ends - starts, 0))
        costs = _edge_costs(contents, words, starts > 0, ends < length)
        boundaries, closes = _choose_boundaries(found, _gains(attention, covered), *costs)
        is_empty = tf.gather(boundaries, found.partners) == boundaries
        lost = is_empty & (found.partners > tf.range(tf.size(ends))) & contains(contents, _WORDLIKE)
        return _insert(parts.text, tags, found, boundaries, closes), ~tf.reduce_any(lost)

    def _attention(
        self, source: tf.Tensor, translation: tf.Tensor, words: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """From each word to each of the source's tokens, and where those start and end."""
        source_ids, source_starts, source_ends = _tokens(self._tokenizer.source, source)
        target_ids, starts, ends = _tokens(self._tokenizer.target, translation)
        # Cut anew, a translation can have more tokens than the model has positions.
        weights = self._attend(source_ids[: self._max_tokens], target_ids[: self._max_tokens])
        weights = weights[:-1, self._tokenizer.source.prefix_length : -1]
        rows, columns = tf.unstack(tf.shape(weights), 2)
        word_ends = tf.cumsum(tf.strings.length(words))[:, None]
        word_starts = word_ends - tf.strings.length(words)[:, None]
        in_word = tf.cast((ends[:rows] > word_starts) & (starts[:rows] < word_ends), tf.float32)
        of_words = tf.matmul(_shares(in_word, axis=1), weights)
        return of_words, source_starts[:columns], source_ends[:columns]


def _gains(attention: tf.Tensor, covered: tf.Tensor) -> tf.Tensor:
    """[tags, words]: above 0 where a word translates what a tag covers, more than the rest."""
    # Some tokens draw attention from every word, so each source token first gets an equal say.
    attention = _shares(_shares(attention + _TINY, axis=0), axis=1)
    return tf.matmul(tf.cast(covered, tf.float32), attention, transpose_b=True) - 0.5


def _edge_costs(
    contents: tf.Tensor, words: tf.Tensor, starts_inside: tf.Tensor, ends_inside: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """[tags, words + 1]: what it costs a pair to start, and to end, after that many words.

    Inside a sentence, only an edge that had punctuation should get some: `a**, b**` is no Markdown.
    """
    is_sign = tf.cast(~contains(words, _WORDLIKE), tf.float32)
    starts, ends = (
        tf.cast(inside & contains(contents, edge), tf.float32)[:, None]
        for inside, edge in ((starts_inside, f"^{_WORDLIKE}"), (ends_inside, f"{_WORDLIKE}$"))
    )
    return starts * tf.pad(is_sign, [[0, 1]]), ends * tf.pad(is_sign, [[1, 0]])


def _choose_boundaries(
    tags: _Tags, gains: tf.Tensor, start_costs: tf.Tensor, end_costs: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """How many words go before each tag, and whether it ends something, and so goes first there.

    Tags choose in order. A pair takes the best run of the words that are still free inside its
    parent. Any other tag takes all of them up to its place, so later tags stay behind it.
    """
    count, edges = tf.size(tags.marks), tf.range(tf.shape(gains)[1] + 1)
    words = edges[:-1]

    def up_to(values: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.zeros([1], values.dtype), tf.cumsum(values)], 0)

    def choose(tag: tf.Tensor, owners: tf.Tensor, bounds: tf.Tensor) -> tuple[tf.Tensor, ...]:
        parent, total = tags.parents[tag], up_to(gains[tag])
        free, (first, last) = owners == parent, tf.unstack(bounds[parent], 2)
        taken = up_to(tf.cast(~free, tf.int32))
        is_run = (taken[:, None] == taken) & (edges[:, None] < edges)
        worth = (total - end_costs[tag]) - (total + start_costs[tag])[:, None]
        best = tf.argmax(tf.reshape(tf.where(is_run, worth, -1e9), [-1]), output_type=tf.int32)
        run = tf.where(tf.reduce_any(free), [best // tf.size(edges), best % tf.size(edges)], last)
        behind_others = (edges >= first) & (edges <= last) & (taken == taken[last])
        point = tf.argmax(tf.where(behind_others, total, -1e9), output_type=tf.int32)

        partner = tags.partners[tag]
        chosen = tf.where(partner > tag, run, [first, point])
        inside = free & (words >= chosen[0]) & (words < chosen[1]) & (partner >= tag)
        bounds = tf.tensor_scatter_nd_update(bounds, [[tag]], [chosen])
        return tag + 1, tf.where(inside, tag, owners), bounds

    whole = tf.tile([[0, tf.size(words)]], [count + 1, 1])
    _, _, bounds = tf.while_loop(
        lambda tag, *_: tag < count,
        choose,
        (0, tf.fill(tf.shape(words), count), whole),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None, 2])),
    )
    index = tf.range(count)
    own = tf.gather(bounds, tf.minimum(index, tags.partners))
    boundaries = tf.where(tags.partners > index, own[:, 0], own[:, 1])
    at_parents_end = boundaries == tf.gather(bounds[:, 1], tags.parents)
    return boundaries, (tags.partners < index) | at_parents_end


def _insert(
    parts: tf.Tensor, texts: tf.Tensor, tags: _Tags, boundaries: tf.Tensor, closes: tf.Tensor
) -> tf.Tensor:
    """`parts` are the translation's spaces and words in turn."""
    count = tf.size(texts)
    leans_left = closes | (tags.marks == CLOSE) | ((tags.marks == POINT) & ~tags.follows_space)
    order = tf.argsort(boundaries * 2 + tf.cast(~closes, tf.int32), stable=True)
    # Slot 2n is before part n, and slot 2n + 1 is that part. No tag goes before an earlier one.
    slots = tf.gather(4 * boundaries + tf.where(leans_left, 0, 2), order)
    slots = tf.reduce_max(tf.where(tf.range(count)[:, None] >= tf.range(count), slots, 0), axis=1)
    texts = tf.gather(tf.where(tags.marks == SPACER, SPACER + texts + SPACER, texts), order)
    before = tf.strings.unsorted_segment_join(texts, slots // 2, tf.size(parts) + 1)
    joined = tf.strings.reduce_join(before + tf.concat([parts, [""]], 0))
    return tf.strings.regex_replace(joined, f" *{SPACER} *", "")


def _read_tags(sentence: tf.Tensor) -> _Tags:
    parts = cut_around(sentence[None], f"[{TAGS}]").text
    marks, before = parts[1::2], parts[:-1:2]
    index, count = tf.range(tf.size(marks)), tf.size(marks)
    opens, closes = marks == OPEN, marks == CLOSE
    depth = tf.cumsum(tf.cast(opens, tf.int32) - tf.cast(closes, tf.int32))
    # An opening tag's partner is the first tag after it that is less deep.
    is_shallower = (index[:, None] < index) & (depth[:, None] > depth) & opens[:, None]
    closer = tf.reduce_min(tf.where(is_shallower, index, count), axis=1)
    opener = tf.reduce_max(tf.where(index[:, None] == closer, index, -1), axis=1)
    partners = tf.where(closer < count, closer, tf.where(opener >= 0, opener, index))
    is_around = (index < tf.minimum(index, partners)[:, None]) & (partners > index[:, None])
    parents = tf.reduce_max(tf.where(is_around, index, -1), axis=1)
    places = tf.cumsum(_solid_length(before))
    return _Tags(
        marks, places, partners, tf.where(parents < 0, count, parents), contains(before, " $")
    )


def _solid_length(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.regex_replace(single_spaced(text), " ", ""))


def _tokens(side: SideTokenizer, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The ids, and where tokens start and end without spaces. A bare space joins what follows."""
    ids, *offsets = side.encode_with_offsets(text)
    is_solid = tf.io.decode_raw(text, tf.uint8) != ord(" ")
    solid_before = tf.concat([[0], tf.cumsum(tf.cast(is_solid, tf.int32))], 0)
    starts, ends = (tf.gather(solid_before, edge) for edge in offsets)
    return ids, starts, tf.maximum(ends, starts + 1)


def _shares(weights: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis, keepdims=True))
