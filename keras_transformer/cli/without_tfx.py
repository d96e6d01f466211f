"""Calls the stages up to the export one after the other, with a line on the screen for each.

What they hand each other is in a scratch folder. Checkpoints and translations outlast it.
"""

from pathlib import Path

from keras_transformer.cli.check import check_corpus
from keras_transformer.cli.screen import Screen
from keras_transformer.data.cleaning.rejects import describe_counts
from keras_transformer.data.shards import store_corpus
from keras_transformer.stages.base_model import NamedModel
from keras_transformer.stages.export import ExportPlan, export_model
from keras_transformer.stages.job import Job
from keras_transformer.stages.prune import prune_workdir
from keras_transformer.stages.release import write_training_sources
from keras_transformer.stages.tokenize import list_rejects, tokenize_corpus
from keras_transformer.stages.train import TrainingPlan, train_model
from keras_transformer.stages.vocabulary import VocabularyPlan, make_vocabulary
from keras_transformer.storage.ownership import TRAINED_FILES, replace_own
from keras_transformer.synthesis import pairs
from keras_transformer.synthesis.corpus import reverse_config, synthetic_corpora
from keras_transformer.synthesis.monolingual import describe_text, store_text
from keras_transformer.synthesis.translations import Translations
from keras_transformer.training.train import TrainingResult


def run_stages(job: Job, scratch: Path, screen: Screen) -> TrainingResult | None:
    """Writes the work folder's `trained`. Of several machines, only the chief has a result."""
    config, workdir = job.config, job.workdir
    examples, tokens, trained = (scratch / name for name in ("examples", "tokens", "trained"))
    with screen.stage("ingest") as stage:
        corpus, warnings = job.read_corpus(), list[str]()
        check_corpus(corpus, job, is_gated=False, warn=warnings.append)
        stage.summary = describe_counts(store_corpus(corpus, examples))
    screen.warn(*warnings)
    _add_synthetic_pairs(job, examples, scratch, screen)

    base = None
    if named := NamedModel.base_of(config):
        with screen.stage("base model") as stage:
            base, stage.summary = named.saved_model(scratch / "base"), named.name
    with screen.stage("vocabulary") as stage:
        stage.summary = make_vocabulary(examples, VocabularyPlan.of(config), base, tokens)
    with screen.stage("tokenize") as stage:
        stage.summary = describe_counts(tokenize_corpus(examples, config.train.max_length, tokens))
        list_rejects(examples, tokens, workdir.rejects)
    with screen.stage("train") as stage:
        result = train_model(tokens, TrainingPlan.of(config), base, workdir, job.cached, trained)
        stage.summary = str(result or "done; the chief has the model")
    if result is None:
        return None
    with screen.stage("export") as stage:
        export = trained / workdir.trained_export.name
        summary = export_model(trained, ExportPlan.of(config), base, export)
        write_training_sources(examples, base, trained)
        replace_own(workdir.trained, TRAINED_FILES, by=trained)
        stage.summary = f"{summary}, in {workdir.trained}"
    prune_workdir(workdir, config.pipeline.keep_runs)
    return result


def _add_synthetic_pairs(job: Job, examples: Path, scratch: Path, screen: Screen) -> None:
    config, texts = job.config, []
    for corpus in synthetic_corpora(config):  # While the examples are all real.
        with screen.stage("text") as stage:
            folder = scratch / f"{corpus.name}-text"
            text = store_text(corpus, examples, job.held_out.pairs(config.data), folder)
            stage.summary = describe_text(corpus, text.counts())
        texts.append((corpus, text))
    for corpus, text in texts:
        with screen.stage("reverse" if corpus.is_backward else "teacher") as stage:
            if named := NamedModel.translator_for(config, corpus):
                model, stage.summary = named.saved_model(scratch / corpus.name), named.name
            else:
                model, stage.summary = _train_reverse(job, examples, scratch / corpus.name)
        with screen.stage("translate" if corpus.is_backward else "distil") as stage:
            translations = Translations(model, config.synthetic[corpus.name].beam_size, job.workdir)
            counts = pairs.PairWriter(corpus, text, translations, examples).write_all(job.cached)
            stage.summary = pairs.describe_pairs(corpus, counts)
        screen.warn(pairs.warning(corpus, counts))


def _train_reverse(job: Job, real: Path, scratch: Path) -> tuple[Path, str]:
    """Gives its SavedModel, and a summary."""
    config, workdir = reverse_config(job.config), job.workdir.reverse
    examples, tokens, trained = (scratch / name for name in ("examples", "tokens", "trained"))
    pairs.write_reversed(real, examples)
    make_vocabulary(examples, VocabularyPlan.of(config), None, tokens)
    tokenize_corpus(examples, config.train.max_length, tokens)
    result = train_model(tokens, TrainingPlan.of(config), None, workdir, job.cached, trained)
    export_model(trained, ExportPlan.of(config), None, scratch / "export")
    return scratch / "export", str(result)
