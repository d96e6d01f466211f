"""Inserts a sentence's tags into its translation, using cross-attention as word alignment.

The model translates the sentence without tags. Bergamot places tags this way too, but may repeat
one. Here each tag appears once, and pairs keep their nesting, so well-formed text stays so.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.masking import CLOSE, LONE_TAG, OPEN, SPACER, TAG_MARKS
from keras_transformer.text.segments import AttentionFn
from keras_transformer.text.string_ops import (
    collapse_whitespace,
    contains,
    count_characters,
    split_around,
    split_words,
    true_indices,
)
from keras_transformer.text.tokenizer import PLACEHOLDERS, SideTokenizer, Tokenizer

MAX_TAGS = 64  # In one sentence. The cost of placing tags is quadratic in their number.
_EPSILON = 1e-6
_ONE_WORD_MARGIN = 0.25  # Tuned on newstest2012 and dev-eurlex, with t5-small.
_WORDLIKE = rf"[\pL\pN\pM{PLACEHOLDERS}]"


class _Tags(NamedTuple):
    """A sentence's tags, in order. `offsets` are in bytes of the text without its spaces."""

    marks: tf.Tensor
    offsets: tf.Tensor
    partners: tf.Tensor  # The index of the pair's other tag, or the tag's own if there is none.
    # The index of the enclosing pair's opening tag, or the tag count if none.
    parents: tf.Tensor
    follows_space: tf.Tensor


def without_tags(sentences: tf.Tensor) -> tf.Tensor:
    spaced = tf.strings.regex_replace(sentences, SPACER, " ")
    return collapse_whitespace(tf.strings.regex_replace(spaced, f"[{TAG_MARKS}]", ""))


class TagPlacer:
    def __init__(self, tokenizer: Tokenizer, max_tokens: int, attend: AttentionFn) -> None:
        self._attend = attend
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens

    def __call__(
        self, sentence: tf.Tensor, tags: tf.Tensor, translation: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The translation with `tags`, and whether every pair that enclosed words still does.

        `sentence` is the model's input, with a mark for each tag.
        """
        parts = split_words(translation[None])
        words = tf.gather(parts.text, true_indices(parts.is_match()))
        source, found = without_tags(sentence), _read_tags(sentence)
        length = _length_without_spaces(source)
        # Tags around the whole sentence need no attention, and are the commonest.
        attention, token_starts, token_ends = tf.cond(
            tf.reduce_any((found.offsets > 0) & (found.offsets < length)),
            lambda: self._attention(source, translation, words),
            lambda: (tf.ones([tf.size(words), 1]), tf.zeros([1], tf.int32), length[None]),
        )
        # A pair covers the source tokens inside it. Any other tag covers those before it.
        ends = tf.gather(found.offsets, found.partners)
        starts = tf.where(found.partners == tf.range(tf.size(ends)), 0, found.offsets)
        covered = (token_ends > starts[:, None]) & (token_starts < ends[:, None])
        spaceless = tf.fill(tf.shape(ends), tf.strings.regex_replace(source, " ", ""))
        contents = tf.strings.substr(spaceless, starts, tf.maximum(ends - starts, 0))
        costs = _edge_costs(contents, words, starts > 0, ends < length)
        scores = _alignment_scores(attention, covered) - _least_shares(sentence, found)[:, None]
        boundaries, closes = _choose_boundaries(found, scores, *costs)
        is_empty = tf.gather(boundaries, found.partners) == boundaries
        lost = is_empty & (found.partners > tf.range(tf.size(ends))) & contains(contents, _WORDLIKE)
        return _insert(parts.text, tags, found, boundaries, closes), ~tf.reduce_any(lost)

    def _attention(
        self, source: tf.Tensor, translation: tf.Tensor, words: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Attention from each output word to each source token, and those tokens' offsets."""
        source_ids, source_starts, source_ends = _token_offsets(self._tokenizer.source, source)
        target_ids, starts, ends = _token_offsets(self._tokenizer.target, translation)
        # Tokenized again, a translation can have more tokens than the model has positions.
        weights = self._attend(source_ids[: self._max_tokens], target_ids[: self._max_tokens])
        weights = weights[:-1, self._tokenizer.source.prefix_length : -1]
        rows, columns = tf.unstack(tf.shape(weights), 2)
        word_ends = tf.cumsum(tf.strings.length(words))[:, None]
        word_starts = word_ends - tf.strings.length(words)[:, None]
        in_word = tf.cast((ends[:rows] > word_starts) & (starts[:rows] < word_ends), tf.float32)
        of_words = tf.matmul(_normalize(in_word, axis=1), weights)
        return of_words, source_starts[:columns], source_ends[:columns]


def _alignment_scores(attention: tf.Tensor, covered: tf.Tensor) -> tf.Tensor:
    """[tags, words]: the share of a word's attention that is on the tokens a tag covers."""
    # Squaring favours a word's clear counterpart over the many tokens that it only glances at.
    # Some source tokens draw attention from every word, so the columns are normalized first.
    attention = _normalize(_normalize(tf.square(attention + _EPSILON), axis=0), axis=1)
    return tf.matmul(tf.cast(covered, tf.float32), attention, transpose_b=True)


def _least_shares(sentence: tf.Tensor, tags: _Tags) -> tf.Tensor:
    """For each tag, the share above which it takes a word: a half, and more for a short pair.

    Words that the target adds, as in "Klicken Sie auf Löschen", look at their neighbour too.
    """
    before = split_around(sentence[None], f"[{TAG_MARKS}]").text[:-1:2]
    spaces = tf.cumsum(count_characters(before, " "))
    words = tf.cast(tf.abs(tf.gather(spaces, tags.partners) - spaces) + 1, tf.float32)
    return 0.5 + tf.where(tags.partners == tf.range(tf.size(words)), 0.0, _ONE_WORD_MARGIN / words)


def _edge_costs(
    contents: tf.Tensor, words: tf.Tensor, starts_inside: tf.Tensor, ends_inside: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """[tags, words + 1]: the cost for a pair to start, and to end, after that many words.

    It keeps punctuation off an edge that had none in the source: `a**, b**` is invalid Markdown.
    """
    is_punctuation = tf.cast(~contains(words, _WORDLIKE), tf.float32)
    starts, ends = (
        tf.cast(inside & contains(contents, edge), tf.float32)[:, None]
        for inside, edge in ((starts_inside, f"^{_WORDLIKE}"), (ends_inside, f"{_WORDLIKE}$"))
    )
    return starts * tf.pad(is_punctuation, [[0, 1]]), ends * tf.pad(is_punctuation, [[1, 0]])


def _choose_boundaries(
    tags: _Tags, scores: tf.Tensor, start_costs: tf.Tensor, end_costs: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """For each tag, how many words precede it, and whether it sorts first at that boundary.

    Tags are placed in order. A pair takes the best run of unclaimed words inside its parent. Any
    other tag claims all the words up to its position, so that later tags stay after it.
    """
    count, edges = tf.size(tags.marks), tf.range(tf.shape(scores)[1] + 1)
    words = edges[:-1]

    def prefix_sums(values: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.zeros([1], values.dtype), tf.cumsum(values)], 0)

    def choose(tag: tf.Tensor, claimed_by: tf.Tensor, bounds: tf.Tensor) -> tuple[tf.Tensor, ...]:
        parent, total = tags.parents[tag], prefix_sums(scores[tag])
        free, (first, last) = claimed_by == parent, tf.unstack(bounds[parent], 2)
        taken = prefix_sums(tf.cast(~free, tf.int32))
        is_run = (taken[:, None] == taken) & (edges[:, None] < edges)
        run_scores = (total - end_costs[tag]) - (total + start_costs[tag])[:, None]
        best = tf.argmax(tf.reshape(tf.where(is_run, run_scores, -1e9), [-1]), output_type=tf.int32)
        run = tf.where(tf.reduce_any(free), [best // tf.size(edges), best % tf.size(edges)], last)
        behind_others = (edges >= first) & (edges <= last) & (taken == taken[last])
        point = tf.argmax(tf.where(behind_others, total, -1e9), output_type=tf.int32)

        partner = tags.partners[tag]
        chosen = tf.where(partner > tag, run, [first, point])
        inside = free & (words >= chosen[0]) & (words < chosen[1]) & (partner >= tag)
        bounds = tf.tensor_scatter_nd_update(bounds, [[tag]], [chosen])
        return tag + 1, tf.where(inside, tag, claimed_by), bounds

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
    """Inserts the tags' `texts` into `parts`, the translation's alternating spaces and words."""
    count = tf.size(texts)
    attaches_left = (
        closes | (tags.marks == CLOSE) | ((tags.marks == LONE_TAG) & ~tags.follows_space)
    )
    order = tf.argsort(boundaries * 2 + tf.cast(~closes, tf.int32), stable=True)
    # Slot 2n is before part n, and slot 2n + 1 is that part. No tag goes before an earlier one.
    slots = tf.gather(4 * boundaries + tf.where(attaches_left, 0, 2), order)
    slots = tf.reduce_max(tf.where(tf.range(count)[:, None] >= tf.range(count), slots, 0), axis=1)
    texts = tf.gather(tf.where(tags.marks == SPACER, SPACER + texts + SPACER, texts), order)
    before = tf.strings.unsorted_segment_join(texts, slots // 2, tf.size(parts) + 1)
    joined = tf.strings.reduce_join(before + tf.concat([parts, [""]], 0))
    return tf.strings.regex_replace(joined, f" *{SPACER} *", "")


def _read_tags(sentence: tf.Tensor) -> _Tags:
    parts = split_around(sentence[None], f"[{TAG_MARKS}]").text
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
    offsets = tf.cumsum(_length_without_spaces(before))
    return _Tags(
        marks, offsets, partners, tf.where(parents < 0, count, parents), contains(before, " $")
    )


def _length_without_spaces(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.regex_replace(collapse_whitespace(text), " ", ""))


def _token_offsets(side: SideTokenizer, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The ids, and token offsets that ignore spaces. A lone space token joins the next token."""
    ids, *offsets = side.encode_with_offsets(text)
    is_not_space = tf.io.decode_raw(text, tf.uint8) != ord(" ")
    non_spaces_before = tf.concat([[0], tf.cumsum(tf.cast(is_not_space, tf.int32))], 0)
    starts, ends = (tf.gather(non_spaces_before, edge) for edge in offsets)
    return ids, starts, tf.maximum(ends, starts + 1)


def _normalize(weights: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis, keepdims=True))
