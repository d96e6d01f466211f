"""`keras-transformer run`"""

import click

from keras_transformer.cli.exits import REFUSED, Command
from keras_transformer.cli.job import Job, job_options, pass_job
from keras_transformer.cli.train import train_without_tfx
from keras_transformer.config.tf_config import find_place
from keras_transformer.errors import require_extra


@click.command(cls=Command, params=job_options())
def run(**options: object) -> None:
    """Run the pipeline: ingest, train, gate on BLEU, and release."""
    if find_place().is_chief:
        require_extra("pipeline", "tfx")  # Before a corpus is downloaded.
    _run(**options)


@pass_job
def _run(job: Job) -> None:
    from keras_transformer.cli.join import join_machines
    from keras_transformer.cli.screen import open_screen

    if not find_place().is_chief:
        train_without_tfx(job)
        return
    with open_screen(job.workdir.log) as screen:
        screen.say(f"Pipeline {job.name}, logging to {job.workdir.log}", "dim")
        screen.warn(*job.warnings)
        with screen.waiting("start"):
            from pipeline.local_run import run_locally
        join_machines(screen)
        if run_locally(job, screen) == "refused":
            raise click.exceptions.Exit(REFUSED)
