"""`keras-transformer train`"""

import signal
import tempfile
from pathlib import Path

import click

from keras_transformer.cli.options import Command, job_options, pass_job
from keras_transformer.cli.screen import Screen, open_screen, show_next_steps
from keras_transformer.config.tf_config import current_worker
from keras_transformer.stages.job import Job
from keras_transformer.storage.ownership import TRAINED_FILES, own_files, require_inputs_outside


@click.command(cls=Command, params=job_options())
@pass_job
def train(job: Job) -> None:
    """Train and export without TFX. Nothing is gated or released."""
    train_without_tfx(job)


def train_without_tfx(job: Job) -> None:
    config, workdir = job.config, job.workdir
    require_inputs_outside(
        job.inputs, [workdir.trained_export, *own_files(workdir.trained, TRAINED_FILES)]
    )
    workdir.scratch.mkdir()
    with (
        open_screen(workdir.log) as screen,
        tempfile.TemporaryDirectory(dir=workdir.scratch) as scratch,
    ):
        screen.warn(*job.warnings)
        with screen.waiting("start"):
            from keras_transformer.cli.without_tfx import run_stages
            from keras_transformer.training.devices import give_each_slice_a_core
            from keras_transformer.training.user_callbacks import user_callbacks
        give_each_slice_a_core(config.model, config.train)
        user_callbacks(config.train.callbacks)  # A mistake there shows before the data stages.
        join_machines(screen)
        if (result := run_stages(job, Path(scratch), screen)) is None:
            return

        screen.say()
        metric = job.task.metrics(job.metric_choice)[0]
        screen.say(f"{metric.name} {result.score:.2f} on validation, decoding greedily", "bold")
        screen.say()
        show_next_steps(screen, workdir, workdir.trained_export)


def join_machines(screen: Screen) -> None:
    """TensorFlow can join a cluster only before its first op, and so before the data stages."""
    from keras_transformer.training.devices import mirrored_strategy
    from keras_transformer.training.multi_worker import wait_for_workers

    if (worker := current_worker()).machines == 1:
        return
    screen.say(f"Waiting for the {worker.machines} machines in TF_CONFIG", "dim")
    with screen.stage("join") as stage:
        wait_for_workers(worker)
        stage.summary = f"{mirrored_strategy().num_replicas_in_sync} replicas"
        # TensorFlow has just put a handler in the place of ours, and one that only logs.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
