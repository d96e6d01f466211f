"""The text around the model, with Python functions in the model's place."""

import functools
import itertools
import json
import types

import numpy as np
import pytest
import tensorflow as tf

import keras_transformer as kt
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.text.paragraphs import ParagraphSegmenter
from keras_transformer.text.segments import Decoded, blank_failed_rows

OTHER_SCRIPTS = "개가 달린다 고양이가 잔다 한 犬だ 猫だ 鳥だ 见 了解 在東京的 é É"


@pytest.fixture(scope="session")
def multilingual(corpus):
    """Words with a letter that a vocabulary lacks would be copied."""
    pairs = [*itertools.islice(corpus.train, 1000), *[(OTHER_SCRIPTS, "x")] * 50]
    return kt.Tokenizer.train(pairs, vocabulary_size=600)


@pytest.fixture(scope="session")
def make(multilingual):
    """Gives a function from texts and a model to their translations, or to their errors."""

    @functools.cache
    def traced(max_tokens, settings):
        limits = types.SimpleNamespace(input=max_tokens, output=1000)
        settings = DecodeSettings.model_validate_json(settings)
        return Paragraphs(ParagraphSegmenter(multilingual, settings, limits, attend))

    return lambda max_tokens=200, **settings: traced(max_tokens, json.dumps(settings))


class Paragraphs:
    def __init__(self, segmenter):
        self.segmenter = segmenter
        texts = tf.TensorSpec([None], tf.string)
        self.graph = tf.function(self.translate, input_signature=[texts, texts], autograph=False)

    def __call__(self, texts, model=lambda sentence: f"<{sentence}>", terms=""):
        self.model, self.read = model, []
        terms = [terms] * len(texts) if isinstance(terms, str) else terms
        outputs, self.warnings = (
            [row.decode() for row in x.numpy()] for x in self.graph(texts, terms)
        )
        return outputs

    def translate(self, text, terms):
        errors = self.segmenter.check(text, terms, tf.zeros_like(text))
        text, terms = blank_failed_rows(text, errors), blank_failed_rows(terms, errors)
        ones = tf.ones_like(text, tf.int32)
        outputs, _, warnings = self.segmenter.translate(text, terms, ones, self.decode)
        return tf.where(errors == "", outputs[:, 0], errors), warnings

    def decode(self, sentences, rows):
        def run(sentences):
            self.read += [each.decode() for each in sentences]
            return np.array([self.model(each.decode()).encode() for each in sentences], object)

        outputs = tf.reshape(tf.numpy_function(run, [sentences], tf.string), [-1, 1])
        is_cut_short = tf.strings.regex_full_match(outputs, ".* and and")
        return Decoded(outputs, tf.zeros_like(outputs, tf.float32), is_cut_short)


def attend(source, target):
    """A token looks at its like, and otherwise everywhere."""
    return tf.nn.softmax(7 * tf.cast(target[:, None] == source, tf.float32))
