"""The pipeline's stages from stored pairs to an export, as plain calls. `train` runs them."""

import dataclasses
from pathlib import Path

from keras_transformer.cli.screen import Screen
from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.data.cleaning.overlap import SEEN_FILE
from keras_transformer.data.cleaning.rejects import describe_counts, join_rejects
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.mixing import limit_back_translated
from keras_transformer.data.shards import (
    make_tokenizer,
    store_corpus,
    tokenize_corpus,
    write_training_sources,
)
from keras_transformer.export.trained import add_ctranslate2, export_trained
from keras_transformer.inference.loading import inherited_fields, vocabulary_path
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.repository import is_pretrained
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.stages.job import Job
from keras_transformer.storage.ownership import TRAINED_FILES, replace_own
from keras_transformer.synthesis import pairs
from keras_transformer.synthesis.corpus import SyntheticCorpus, reverse_config, synthetic_corpora
from keras_transformer.synthesis.monolingual import describe_text, store_text
from keras_transformer.synthesis.translations import Translations
from keras_transformer.training import train as training


class Stages:
    """What they hand each other is in `scratch`. Checkpoints and translations outlast it."""

    def __init__(self, job: Job, scratch: Path, screen: Screen) -> None:
        self._job, self._scratch, self._screen = job, scratch, screen
        self._examples, self._tokens = scratch / "examples", scratch / "tokens"
        self._trained = scratch / "trained"

    def store(self, corpus: Corpus) -> str:
        return describe_counts(store_corpus(corpus, self._examples))

    def add_synthetic_pairs(self) -> None:
        job, screen, texts = self._job, self._screen, []
        for corpus in synthetic_corpora(job.config):  # While the examples are all real.
            with screen.stage("text") as stage:
                judged, folder = job.held_out.pairs(job.config.data), f"{corpus.name}-text"
                text = store_text(corpus, self._examples, judged, self._scratch / folder)
                stage.summary = describe_text(corpus, text.counts())
            texts.append((corpus, text))
        for corpus, text in texts:
            model = self._translating_model(corpus)
            with screen.stage("translate" if corpus.is_backward else "distil") as stage:
                beam_size = job.config.synthetic[corpus.name].beam_size
                translations = Translations(model, beam_size, job.workdir)
                writer = pairs.PairWriter(corpus, text, translations, self._examples)
                counts = writer.write_all(job.cached)
                stage.summary = pairs.describe_pairs(corpus, counts)
            screen.warn(pairs.warning(corpus, counts))

    def train_and_export(self) -> training.TrainingResult | None:
        """Into the work folder's `trained`. Of several machines, only the chief has a result."""
        config, workdir, screen = self._job.config, self._job.workdir, self._screen
        base = None
        if name := config.train.init_from:
            base = self._saved_model("base model", name, config.data.languages, config.decode)
        with screen.stage("tokenize") as stage:
            stage.summary = self._tokenize(base)
            stored = pairs.folders_with_rejects(self._examples)
            join_rejects([*stored, self._tokens], workdir.rejects)
        with screen.stage("train") as stage:
            result = self._train(base)
            stage.summary = str(result or "done; the chief has the model")
        if result is None:
            return None
        with screen.stage("export") as stage:
            export = self._export(base)
            stage.summary = f"a .keras file and a SavedModel in {workdir.trained}"
            if weights := config.export.ctranslate2:
                add_ctranslate2(export, weights)
                stage.summary += f", with CTranslate2 in {weights}"
            inherited = corpus_record(base, SEEN_FILE) if base else None
            write_training_sources(self._examples, inherited, self._trained)
            replace_own(workdir.trained, TRAINED_FILES, by=self._trained)
        return result

    def _translating_model(self, corpus: SyntheticCorpus) -> Path:
        job = self._job
        if name := job.config.synthetic[corpus.name].model:
            label = "reverse" if corpus.is_backward else "teacher"
            return self._saved_model(label, name, corpus.languages, DecodeSettings())
        turned = dataclasses.replace(
            job, config=reverse_config(job.config), workdir=job.workdir.reverse
        )
        reverse = Stages(turned, self._scratch / "reverse-training", self._screen)
        with self._screen.stage("reverse") as stage:
            pairs.write_reversed(self._examples, reverse._examples)
            reverse._tokenize(None)
            stage.summary = str(reverse._train(None))
            return reverse._export(None)

    def _saved_model(
        self, label: str, name: str, languages: Languages, decode: DecodeSettings
    ) -> Path:
        """A pretrained model is imported first, with `decode`."""
        if not is_pretrained(name):
            return Path(name)
        with self._screen.stage(label) as stage:
            Pretrained(name, *languages).export(self._scratch / label, decode)
            stage.summary = name
        return self._scratch / label

    def _tokenize(self, base: Path | None) -> str:
        config = self._job.config
        tokenizer = make_tokenizer(
            self._examples,
            config.vocabulary.size,
            self._job.task.symbols,
            base and vocabulary_path(base),
            add_pieces=config.train.max_steps > 0,
        )
        counts = tokenize_corpus(self._examples, tokenizer, config.train.max_length, self._tokens)
        return describe_counts(counts)

    def _train(self, base: Path | None) -> training.TrainingResult | None:
        job, config = self._job, self._job.config
        weights = config.corpus_weights
        if "back_translation" in config.synthetic:
            weights = limit_back_translated(self._tokens, weights)
        return training.train(
            self._tokens,
            config.model,
            config.train,
            job.workdir,
            self._trained,
            job.cached,
            job.task,
            job.metric_choice,
            base,
            weights,
            config.augment,
        )

    def _export(self, base: Path | None) -> Path:
        job = self._job
        export = self._trained / job.workdir.trained_export.name
        decode = job.config.decode_with_language()
        fields = job.config.data.languages.manifest_fields() | inherited_fields(base)
        export_trained(self._trained, decode, export, job.task, **fields)
        return export
