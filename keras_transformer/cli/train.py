"""`keras-transformer train`"""

import shutil
import signal
import tempfile
from pathlib import Path

import click

from keras_transformer.cli.check import check_corpus
from keras_transformer.cli.options import Command, job_options, pass_job
from keras_transformer.config.tf_config import current_worker
from keras_transformer.data.cleaning.rejects import describe_counts, join_rejects
from keras_transformer.data.corpus import Corpus
from keras_transformer.inference.loading import inherited_fields, vocabulary_path
from keras_transformer.job import Job
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.repository import is_pretrained
from keras_transformer.screen import Screen, open_screen, show_next_steps


@click.command(cls=Command, params=job_options())
@pass_job
def train(job: Job) -> None:
    """Train and export without TFX. Nothing is gated or released."""
    train_without_tfx(job)


def train_without_tfx(job: Job) -> None:
    config, workdir = job.config, job.workdir
    workdir.scratch.mkdir()
    with (
        open_screen(workdir.log) as screen,
        tempfile.TemporaryDirectory(dir=workdir.scratch) as scratch,
    ):
        screen.warn(*job.warnings)
        with screen.waiting("start"):
            from keras_transformer.data.shards import make_tokenizer, store_corpus, tokenize_corpus
            from keras_transformer.export.trained import add_ctranslate2, export_trained
            from keras_transformer.training import train as training
            from keras_transformer.training.devices import give_each_slice_a_core
        give_each_slice_a_core(config.model, config.train)
        join_machines(screen)

        examples, tokens, trained = (Path(scratch, name) for name in ("text", "ids", "trained"))
        with screen.stage("ingest") as stage:
            corpus = Corpus(job.files, config.clean)
            _, warning = check_corpus(corpus, job)
            stage.summary = describe_counts(store_corpus(corpus, examples))
        screen.warn(warning)
        base = _base_saved_model(job, Path(scratch), screen)
        with screen.stage("tokenize") as stage:
            tokenizer = make_tokenizer(
                examples,
                config.vocabulary.size,
                job.task.symbols,
                base and vocabulary_path(base),
                add_pieces=config.train.max_steps > 0,
            )
            counts = tokenize_corpus(examples, tokenizer, config.train.max_length, tokens)
            stage.summary = describe_counts(counts)
            join_rejects([examples, tokens], workdir.rejects)
        with screen.stage("train") as stage:
            result = training.train(
                tokens,
                config.model,
                config.train,
                workdir,
                trained,
                job.cached,
                job.task,
                job.metric_choice,
                base,
                config.data.weights,
                config.augment,
            )
            stage.summary = str(result or "done; the chief has the model")
        if result is None:
            return
        with screen.stage("export") as stage:
            export, decode = trained / workdir.trained_export.name, config.decode_with_language()
            export_trained(trained, decode, export, job.task, **inherited_fields(base))
            stage.summary = f"a .keras file and a SavedModel in {workdir.trained}"
            if weights := config.export.ctranslate2:
                add_ctranslate2(export, weights)
                stage.summary += f", with CTranslate2 in {weights}"
            shutil.rmtree(workdir.trained, ignore_errors=True)
            trained.rename(workdir.trained)

        workdir.prune_checkpoints(config.pipeline.keep_runs)
        screen.say()
        metric = job.task.metrics(job.metric_choice)[0]
        screen.say(f"{metric.name} {result.score:.2f} on validation, decoding greedily", "bold")
        screen.say()
        show_next_steps(screen, workdir, workdir.trained_export)


def _base_saved_model(job: Job, scratch: Path, screen: Screen) -> Path | None:
    name, data = job.config.train.init_from, job.config.data
    if not (name and is_pretrained(name)):
        return job.base_model
    with screen.stage("base model") as stage:
        Pretrained(name, data.source, data.target).export(scratch / "base", job.config.decode)
        stage.summary = name
    return scratch / "base"


def join_machines(screen: Screen) -> None:
    """TensorFlow can join a cluster only before its first op, and so before the data stages."""
    from keras_transformer.training.devices import mirrored_strategy
    from keras_transformer.training.machines import wait_for_workers

    if (worker := current_worker()).machines == 1:
        return
    screen.say(f"Waiting for the {worker.machines} machines in TF_CONFIG", "dim")
    with screen.stage("join") as stage:
        wait_for_workers(worker)
        stage.summary = f"{mirrored_strategy().num_replicas_in_sync} replicas"
        # TensorFlow has just put a handler in the place of ours, and one that only logs.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
