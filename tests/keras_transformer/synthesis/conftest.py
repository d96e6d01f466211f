import pytest

from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import find_corpus
from keras_transformer.data.shards import store_corpus
from keras_transformer.registry.held_out import HeldOut
from keras_transformer.stages.job import load_config
from keras_transformer.synthesis.corpus import synthetic_corpora
from keras_transformer.synthesis.monolingual import store_text


@pytest.fixture
def prepare(write_corpus, tmp_path_factory):
    """Stores the real pairs and cleans `lines`. Gives the corpus, its text and the examples."""

    def prepare(lines, *changes, table="back_translation", **files):
        content = lines if isinstance(lines, bytes) else "\n".join(lines).encode()
        folder, output = write_corpus(mono_txt=content, **files), tmp_path_factory.mktemp("stored")
        teacher = ["distillation.teacher=unread"] * (table == "distillation")
        changes = [f"{table}.text=mono.txt", *teacher, *changes]
        config = load_config("demo", data=folder, changes=changes)
        store_corpus(Corpus(find_corpus(config.data, output), config.clean), output / "examples")
        (corpus,) = synthetic_corpora(config)
        judged = HeldOut.of(config, None).pairs(config.data)
        return (
            corpus,
            store_text(corpus, output / "examples", judged, output / "text"),
            output / "examples",
        )

    return prepare
