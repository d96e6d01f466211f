"""The pipeline's data stages as plain loops, for `train`: no TFX, no Beam."""

from collections import Counter
from pathlib import Path

from keras_transformer.config.settings import Config
from keras_transformer.data import records
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.fitness import require_fit_corpus
from keras_transformer.data.shards import ingest_shard, plan_shards, plan_tokenizing, tokenize_part
from keras_transformer.text.pieces import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer


def ingest(corpus: Corpus, examples: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for shard in plan_shards(corpus):
        counts.update(ingest_shard(shard, examples))
    copies = sum(pair.source == pair.target for pair in corpus.train)
    require_fit_corpus(counts["train"], copies / counts["train"])
    return counts


def tokenize(examples: Path, config: Config, tokens: Path) -> Counter[str]:
    training_pairs = records.read_pairs(records.parts(examples, "train"))
    tokenizer = Tokenizer.train(training_pairs, config.vocabulary.size)
    counts: Counter[str] = Counter()
    for split, part in plan_tokenizing(examples):
        counts.update(tokenize_part(split, part, tokenizer, config.train.max_length, tokens))
    tokenizer.save(tokens / VOCABULARY_FILE)
    return counts
