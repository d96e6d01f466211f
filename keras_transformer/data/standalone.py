"""The pipeline's data stages as plain loops, for `train`: no TFX, no Beam."""

from collections import Counter
from pathlib import Path

from keras_transformer.config.settings import Config
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.shards import plan_tokenizing, store_input, tokenize_part
from keras_transformer.data.vocabulary import make_tokenizer
from keras_transformer.tasks import TASKS
from keras_transformer.text.pieces import VOCABULARY_FILE


def ingest(corpus: Corpus, examples: Path) -> Counter[str]:
    stored = (
        store_input(n, text, fates, examples) for n, (text, fates) in enumerate(corpus.inputs)
    )
    return sum(stored, Counter())


def tokenize(examples: Path, config: Config, tokens: Path) -> Counter[str]:
    tokenizer = make_tokenizer(
        examples, config.vocabulary.size, config.train.init_from, TASKS[config.task]
    )
    counts: Counter[str] = Counter()
    for split, part in plan_tokenizing(examples):
        counts.update(tokenize_part(split, part, tokenizer, config.train.max_length, tokens))
    tokenizer.save(tokens / VOCABULARY_FILE)
    return counts
