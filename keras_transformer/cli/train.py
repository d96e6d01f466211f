"""`keras-transformer train`"""

import shutil
import tempfile
from pathlib import Path

import click

from keras_transformer.cli.check import vet_corpus
from keras_transformer.cli.exits import Command
from keras_transformer.cli.job import Job, job_options, pass_job
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.counts import describe_counts
from keras_transformer.data.rejects import join_rejects


@click.command(cls=Command, params=job_options())
@pass_job
def train(job: Job) -> None:
    """Train and export without TFX. Nothing is gated or released."""
    train_without_tfx(job)


def train_without_tfx(job: Job) -> None:
    from keras_transformer.cli.join import join_machines
    from keras_transformer.cli.next_steps import show_next_steps
    from keras_transformer.cli.screen import open_screen

    config, workdir = job.config, job.workdir
    workdir.scratch.mkdir()
    with (
        open_screen(workdir.log) as screen,
        tempfile.TemporaryDirectory(dir=workdir.scratch) as scratch,
    ):
        screen.warn(*job.warnings)
        with screen.waiting("start"):
            from keras_transformer.data import standalone
            from keras_transformer.export.from_trained import export_trained
            from keras_transformer.training import train as training
        join_machines(screen)

        examples, tokens, trained = (Path(scratch, name) for name in ("text", "ids", "trained"))
        with screen.stage("ingest") as stage:
            corpus = Corpus(job.files, config.clean)
            _, warning = vet_corpus(corpus, job)
            stage.summary = describe_counts(standalone.ingest(corpus, examples))
        screen.warn(warning)
        with screen.stage("tokenize") as stage:
            stage.summary = describe_counts(standalone.tokenize(examples, config, tokens))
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
            )
            stage.summary = str(result or "done; the chief has the model")
        if result is None:
            return
        with screen.stage("export") as stage:
            export_trained(
                trained,
                config.decode_with_language(),
                trained / workdir.trained_export.name,
                job.task,
            )
            shutil.rmtree(workdir.trained, ignore_errors=True)
            trained.rename(workdir.trained)
            stage.summary = f"a .keras file and a SavedModel in {workdir.trained}"

        workdir.prune_checkpoints(config.pipeline.keep_runs)
        screen.say()
        metric = job.task.metrics(job.metric_choice)[0]
        screen.say(f"{metric.name} {result.score:.2f} on validation, decoding greedily", "bold")
        screen.say()
        show_next_steps(screen, workdir, workdir.trained_export)
